"""The paths that every supported SDK release has. `.ci/run` repeats them on the oldest and the newest."""

import asyncio
import inspect

import anthropic
import ollama
import openai
import pytest
from google import genai

import thinkmeter
from thinkmeter.demo.vendor import Reply, Vendor

# A missing hook point is a RuntimeWarning.
pytestmark = pytest.mark.filterwarnings("error:.*thinkmeter:RuntimeWarning")

MESSAGES = [{"role": "user", "content": "Hello"}]
REPLY = Reply("Good morning", thinking="A greeting.", input_tokens=1000, reasoning_tokens=1600, visible_tokens=30)
CHAT = {"model": "gpt-5", "messages": MESSAGES}
RESPONSE = {"model": "gpt-5", "input": "Hello"}
MESSAGE = {"model": "claude-sonnet-4-6", "messages": MESSAGES, "max_tokens": 2000}
CONTENT = {"model": "gemini-2.5-pro", "contents": "Hello"}
STREAM = {"stream": True}

CLIENTS = {
    "openai": lambda url: openai.OpenAI(base_url=f"{url}/v1", api_key="none"),
    "async openai": lambda url: openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none"),
    "anthropic": lambda url: anthropic.Anthropic(base_url=url, api_key="none"),
    "async anthropic": lambda url: anthropic.AsyncAnthropic(base_url=url, api_key="none"),
    "gemini": lambda url: genai.Client(api_key="none", http_options={"base_url": url}),
    "async gemini": lambda url: genai.Client(api_key="none", http_options={"base_url": url}),
    "ollama": ollama.Client,
    "async ollama": ollama.AsyncClient,
}
PATHS = {
    "openai": {
        "chat": lambda c: c.chat.completions.create(**CHAT),
        "chat stream": lambda c: c.chat.completions.create(**CHAT, **STREAM),
        "responses": lambda c: c.responses.create(**RESPONSE),
        "responses stream": lambda c: c.responses.create(**RESPONSE, **STREAM),
        "responses stream helper": lambda c: c.responses.stream(**RESPONSE),
        "raw": lambda c: c.responses.with_raw_response.create(**RESPONSE),
        "copy": lambda c: c.with_options(timeout=60).responses.create(**RESPONSE),
    },
    "anthropic": {
        "messages": lambda c: c.messages.create(**MESSAGE),
        "messages stream": lambda c: c.messages.create(**MESSAGE, **STREAM),
        "messages stream helper": lambda c: c.messages.stream(**MESSAGE),
        "beta": lambda c: c.beta.messages.create(**MESSAGE),
        "copy": lambda c: c.copy().messages.create(**MESSAGE),
    },
    "gemini": {
        "generate": lambda c: c.models.generate_content(**CONTENT),
        "generate stream": lambda c: c.models.generate_content_stream(**CONTENT),
        "chats": lambda c: c.chats.create(model="gemini-2.5-pro").send_message("Hello"),
    },
    "ollama": {
        "chat": lambda c: c.chat(**CHAT),
        "chat stream": lambda c: c.chat(**CHAT, **STREAM),
    },
}
CASES = [(kind, path) for kind in CLIENTS for path in PATHS[kind.split()[-1]]]
PLAIN = [(kind, next(iter(PATHS[kind.split()[-1]]))) for kind in CLIENTS]


@pytest.fixture(scope="module")
def server():
    queued = []
    with Vendor(lambda request: queued.pop() if queued else REPLY).listening() as url:
        yield url, queued


@pytest.fixture
def url(server):
    server[1].clear()
    return server[0]


def use(client, kind, path, *, leave_after=None):
    """Make the request, sync or async, and read its stream. Returns the types of what the caller saw."""

    async def read():
        result = PATHS[kind.split()[-1]][path](client.aio if kind == "async gemini" else client)
        result = await result if inspect.isawaitable(result) else result
        if "stream" not in path:
            return [type(result)]
        if "helper" in path:
            result = await result.__aenter__() if "async" in kind else result.__enter__()
        seen = []
        async for item in result if "async" in kind else as_async(result):
            seen.append(type(item))
            if len(seen) == leave_after:
                closing = (getattr(result, "aclose", None) or result.close)()
                await closing if inspect.isawaitable(closing) else None
                break
        return seen

    return asyncio.run(read())


async def as_async(items):
    for item in items:
        yield item


@pytest.mark.parametrize(("kind", "path"), CASES)
def test_a_path_is_metered_once_and_looks_the_same(url, calls, spans, kind, path):
    assert use(thinkmeter.wrap(CLIENTS[kind](url)), kind, path) == use(CLIENTS[kind](url), kind, path)
    [call] = calls
    assert (call.input_tokens, call.output_tokens, call.ending, call.attempts) == (1000, 1630, "ok", 1)
    assert call.reasoning_tokens == 1600 or "ollama" in kind
    assert (call.ttft_s is not None) == ("stream" in path)
    assert len(spans.get_finished_spans()) == 1


@pytest.mark.parametrize(("kind", "path"), [(kind, path) for kind, path in CASES if path.endswith("stream")])
def test_a_stream_left_early_is_one_call(url, calls, kind, path):
    use(thinkmeter.wrap(CLIENTS[kind](url)), kind, path, leave_after=2)
    thinkmeter.flush()
    assert [call.error for call in calls] == [None]


@pytest.mark.parametrize(("kind", "path"), PLAIN)
def test_instrument_meters_a_client_that_nobody_wrapped(url, calls, kind, path):
    client = CLIENTS[kind](url)
    thinkmeter.instrument()
    use(client, kind, path)
    assert [call.output_tokens for call in calls] == [1630]


@pytest.mark.parametrize(("kind", "path"), PLAIN)
def test_an_error_is_raised_and_recorded(url, server, calls, kind, path):
    server[1].append(Reply("No such model", status=404))
    with pytest.raises(Exception, match="No such model"):
        use(thinkmeter.wrap(CLIENTS[kind](url)), kind, path)
    assert [call.error for call in calls] == ["http_404"]


@pytest.mark.parametrize(("kind", "path"), PLAIN[:4])
def test_retries_are_one_call(url, server, calls, kind, path):
    server[1].extend([Reply(status=429)] * 2)
    use(thinkmeter.wrap(CLIENTS[kind](url)), kind, path)
    assert [(call.attempts, call.error, call.output_tokens) for call in calls] == [(3, None, 1630)]


def test_the_bundled_prices_and_the_metrics_work(calls, registry):
    thinkmeter.wrap(Vendor(REPLY).openai()).responses.create(**RESPONSE)
    labels = {"provider": "openai", "model": "gpt-5", "task": "", "effort": ""}
    assert registry.get_sample_value("thinkmeter_cost_usd_total", labels) == calls[0].cost_usd > 0
