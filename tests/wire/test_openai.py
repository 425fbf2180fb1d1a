import pytest

from tests import bodies
from tests.sdks import GPT, RESPONSE

BASE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}


def chat(usage=BASE, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": "Paris"} | message}
    return bodies.chat().whole | {"choices": [choice], "usage": usage}


def tool(arguments, name="look_up", **more):
    return {"type": "function", "function": {"name": name, "arguments": arguments}} | more


def test_the_whole_record(measure):
    asked = GPT | {"reasoning_effort": "high", "max_completion_tokens": 900}
    call = measure("chat", send=lambda client: client.chat.completions.create(**asked))
    assert (call.provider, call.operation, call.response_id) == ("openai", "chat", "chatcmpl-1")
    assert (call.request_model, call.model) == ("gpt-5", "gpt-5-2025-08-07")
    assert (call.uncached_tokens, call.visible_tokens, call.thinking_share) == (60, 20, 0.6)
    assert (call.effort, call.max_tokens, call.finish_reason, call.cost_source) == ("high", 900, "stop", "table")
    assert call.cost_usd == pytest.approx((60 * 1.25 + 40 * 0.125 + 50 * 10) / 1e6)
    assert call.reasoning_cost_usd == pytest.approx(30 * 10 / 1e6)
    assert call.cost_parts.cache_saving == pytest.approx(40 * (1.25 - 0.125) / 1e6)
    with pytest.raises(AttributeError):
        call.cost_usd = 0


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"total_tokens": 450}, (100, 0, 350, 300)),
        ({"total_tokens": 450, "completion_tokens_details": {"reasoning_tokens": 300}}, (100, 0, 350, 300)),
        ({"completion_tokens_details": {"reasoning_tokens": 51}}, (100, 0, 50, 50)),
        ({"reasoning_tokens": 300, "cost": {"total_cost": 1}}, (100, 0, 350, 300)),
        ({"num_cached_tokens": 64}, (100, 64, 50, 0)),
        ({"prompt_cache_hit_tokens": 64}, (100, 64, 50, 0)),
        ({"total_tokens": 650, "prompt_tokens_details": {"cached_tokens": 500}}, (600, 500, 50, 0)),
        ({"prompt_tokens_details": None, "completion_tokens_details": None}, (100, 0, 50, 0)),
    ],
    ids=["gemini", "xai", "openrouter", "perplexity", "mistral", "deepseek", "cache outside input", "nulls"],
)
def test_compatible_servers_count_in_their_own_ways(usage, expected, measure):
    call = measure("chat", chat(BASE | usage))
    assert (call.input_tokens, call.cached_tokens, call.output_tokens, call.reasoning_tokens) == expected


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.25}}, 0.25),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.25}}, 0.26),
        ({"cost": 0, "is_byok": False}, 0),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": {"total_cost": 0.25}}, 0.25),
    ],
)
def test_the_vendors_own_cost_wins_over_the_bundled_prices(usage, cost, measure):
    call = measure("chat", chat(BASE | usage), base_url="https://openrouter.ai/api/v1")
    assert (call.cost_usd, call.cost_source) == (pytest.approx(cost), "vendor")


def test_an_unknown_gateways_cost_of_zero_is_no_price(measure):
    assert measure("chat", chat(BASE | {"cost": 0}), base_url="http://localhost:4000").unpriced


def test_groqs_usage_counts_once(measure):
    events = bodies.chat().events
    last = events[3] | {"x_groq": {"usage": BASE}, "usage": BASE}
    assert measure("chat-stream", [events[2], last, "[DONE]"]).output_tokens == 50


def test_mistrals_thinking_parts(measure):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm. " * 20}]},
        {"type": "text", "text": "Paris"},
    ]
    assert measure("chat", chat(content=parts)).thinking_share > 0.7


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (chat(finish="length"), "truncated"),
        (chat(finish="content_filter"), "refused"),
        (chat(content=None, refusal="I cannot"), "refused"),
        (chat(content=" \n"), "empty"),
        (chat(content=None, audio={"id": "audio_1", "transcript": ""}), "ok"),
        (chat(content=None, tool_calls=[tool("{}")]), "ok"),
        (chat() | {"error": {"code": "", "message": ""}}, "ok"),
        (chat() | {"error": {"code": 502, "message": "Upstream"}}, "error"),
    ],
)
def test_chat_endings(body, ending, measure):
    assert measure("chat", body).ending == ending


def test_malformed_tool_calls_whole_and_streamed(measure):
    calls = [tool('{"a": 1}', id="1"), tool('{"a": ', id="2"), tool("", id="3"), tool("[1]", id="4")]
    whole = measure("chat", chat(tool_calls=calls))
    pieces = [
        tool('{"a"', index=0, id="1"),
        tool("{", index=1, id="2"),
        tool(": 1}", None, index=0),
        tool("oops", None, index=1),
    ]
    events = bodies.chat().events
    deltas = [events[0] | {"choices": [{"index": 0, "delta": {"tool_calls": [piece]}}]} for piece in pieces]
    stream = measure("chat-stream", [*deltas, *events[3:]])
    assert [(call.tool_calls, call.malformed_tool_calls) for call in (whole, stream)] == [(4, 2), (2, 1)]


@pytest.mark.parametrize("name", ["responses", "responses-stream"])
@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "truncated"),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "refused"),
        ({"status": "incomplete", "incomplete_details": {"reason": "steered"}}, "ok"),
        ({"status": "failed", "error": {"code": "server_error", "message": "It broke"}}, "error"),
    ],
)
def test_a_response_that_did_not_complete_keeps_its_usage(name, fields, ending, measure):
    call = measure(name, bodies.responses(**fields))
    assert (call.ending, call.output_tokens, call.usage_source) == (ending, 50, "reported")


def test_a_local_server_that_says_completed_at_the_cap_was_cut_off(measure):
    send = lambda client: client.responses.create(**RESPONSE, max_output_tokens=50)  # noqa: E731
    assert measure("responses", send=send, base_url="http://localhost:8080/v1").truncated
    assert not measure("responses", send=send).truncated


def test_searches_are_billed_and_opening_a_page_is_not(measure):
    searches = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")]
    function = {"type": "function_call", "name": "look_up", "arguments": "{oops"}
    call = measure("responses", bodies.responses(output=[*searches, {"type": "file_search_call"}, function]))
    assert call.cost_parts.fees == pytest.approx(2 * 0.01 + 0.0025)
    assert (call.tool_calls, call.malformed_tool_calls, call.added_input) == (1, 1, "server_tools")


@pytest.mark.parametrize("name", ["responses", "responses-stream"])
def test_the_image_tool_is_a_fee_at_its_own_models_rates(name, measure):
    def drawn_by(model, **counts):
        tools = [{"type": "function", "name": "look_up"}, {"type": "image_generation", "model": model}]
        return measure(name, bodies.responses(tools=tools, tool_usage={"image_gen": counts}))

    counts = {"input_tokens": 300, "input_tokens_details": {"image_tokens": 200}, "output_tokens": 4000}
    unused, drawn = drawn_by("gpt-image-1", input_tokens=0, output_tokens=0), drawn_by("gpt-image-1", **counts)
    fee = (100 * 5 + 200 * 10 + 4000 * 40) / 1e6
    assert (drawn.cost_parts.fees, drawn.cost_usd) == pytest.approx((fee, unused.cost_usd + fee))
    assert (drawn.output_tokens, drawn.reasoning_cost_usd) == (unused.output_tokens, unused.reasoning_cost_usd)
    assert drawn_by(None, **counts).unpriced


def test_the_tier_that_was_served_sets_the_price(measure):
    send = lambda client: client.responses.create(**RESPONSE, service_tier="priority", stream=True)  # noqa: E731
    costs = [
        measure("responses-stream", bodies.responses(service_tier=tier), send).cost_usd
        for tier in ("default", "priority", "flex")
    ]
    assert [cost / costs[0] for cost in costs] == pytest.approx([1, 2, 0.5])
