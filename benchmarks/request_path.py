"""The CPU that the meter adds to a call, on inputs of many shapes, as a share of the bare call in the same run.

    python benchmarks/request_path.py [WORD ...]     only the rows whose names have one of those words

Responses come from a mock transport. Spans go to an OpenTelemetry SDK, and Prometheus and pricing are on.
"""

import asyncio
import gc
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import anthropic
import httpx
import httpx2
import ollama
import openai
from google import genai
from opentelemetry.sdk.trace import TracerProvider

import thinkmeter

ROUNDS = 41
SECONDS_PER_BATCH = 0.01
WORDS = "Größe matters: the 3 élèves weighed 思考 against cost, and wrote it down. "
USAGE = {"prompt_tokens": 900, "completion_tokens": 700, "completion_tokens_details": {"reasoning_tokens": 400}}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "gpt-5-mini-2025-08-07"}

Row = tuple[Callable[[], Any], Callable[[Any], Any]]  # how to make a client, and how to call it


def sse(events: list[Any]) -> list[bytes]:
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return [f"{name}data: {json.dumps(event)}\n\n".encode() for name, event in zip(names, events, strict=True)]


def chat_stream(deltas: list[dict[str, Any]]) -> list[bytes]:
    events = [HEAD | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    ending = [
        HEAD | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
        HEAD | {"choices": [], "usage": USAGE},
    ]
    return [*sse(events + ending), b"data: [DONE]\n\n"]


def text_stream(chunks: int) -> list[bytes]:
    words = WORDS.split()
    return chat_stream([{"content": f" {words[n % len(words)]}"} for n in range(chunks)])


def tool_stream() -> list[bytes]:
    functions = [{"name": "save", "arguments": '{"rows": [0'}, *[{"arguments": ", 12"}] * 98, {"arguments": "]}"}]
    return chat_stream([{"tool_calls": [{"index": n, "function": f}]} for n in range(5) for f in functions])


def transport(http: Any, pieces: list[bytes], use_async: bool = False) -> Any:
    async def slowly() -> Any:
        for piece in pieces:
            await asyncio.sleep(0)
            yield piece

    kind = {"content-type": "application/json" if pieces[0].startswith(b"{") else "text/event-stream"}
    return http.MockTransport(
        lambda _: http.Response(200, headers=kind, content=slowly() if use_async else iter(pieces))
    )


def chat(pieces: list[bytes] | None = None, content: Any = "Hello", **more: Any) -> Row:
    whole = HEAD | {
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"content": WORDS * 9}}],
        "usage": USAGE,
    }
    body = pieces or [json.dumps(whole).encode()]
    asked = {"model": "gpt-5-mini", "messages": [{"role": "user", "content": content}], "stream": bool(pieces)} | more

    def call(client: openai.OpenAI) -> None:
        result = client.chat.completions.create(**asked)
        if pieces:
            all(True for _ in result)

    return lambda: openai.OpenAI(api_key="key", http_client=httpx2.Client(transport=transport(httpx2, body))), call


def concurrent_streams() -> Row:
    async def one(client: openai.AsyncOpenAI) -> None:
        async for _ in await client.chat.completions.create(model="gpt-5-mini", messages=[], stream=True):
            pass

    async def thousand(client: openai.AsyncOpenAI) -> None:
        await asyncio.gather(*(one(client) for _ in range(1000)))

    def connect() -> openai.AsyncOpenAI:
        http = httpx2.AsyncClient(transport=transport(httpx2, text_stream(20), use_async=True))
        return openai.AsyncOpenAI(api_key="key", http_client=http)

    return connect, lambda client: asyncio.run(thousand(client))


def estimated_claude() -> Row:
    """Thinking with no count, and the SDK's own tracing left on."""
    blocks = [{"type": "thinking", "thinking": WORDS * 30, "signature": "c2ln"}, {"type": "text", "text": WORDS * 15}]
    message = {
        "id": "msg_1",
        "type": "message",
        "model": "claude-haiku-4-5",
        "content": blocks,
        "stop_reason": "end_turn",
    }
    body = [json.dumps(message | {"usage": {"input_tokens": 20, "output_tokens": 1500}}).encode()]
    return (
        lambda: anthropic.Anthropic(api_key="key", http_client=httpx2.Client(transport=transport(httpx2, body))),
        lambda client: client.messages.create(model="claude-haiku-4-5", max_tokens=2000, messages=[]),
    )


def gemini(response: dict[str, Any]) -> Callable[[], genai.Client]:
    http = httpx2.Client(transport=transport(httpx2, [json.dumps(response).encode()]))
    return lambda: genai.Client(api_key="key", http_options={"httpx_client": http})


def gemini_image() -> Row:
    candidate = {"content": {"parts": [{"inlineData": {"mimeType": "image/png", "data": "QUJD" * 500_000}}]}}
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 1290}
    return (
        gemini({"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": usage}),
        lambda client: client.models.generate_content(model="gemini-2.5-flash-image", contents="A cat"),
    )


def interaction(prompt: str) -> Row:
    steps = [{"type": "model_output", "content": [{"type": "text", "text": WORDS}]}]
    usage = {"total_input_tokens": len(prompt) // 3, "total_output_tokens": 20}
    return (
        gemini({"id": "1", "model": "gemini-2.5-pro", "status": "completed", "steps": steps, "usage": usage}),
        lambda client: client.interactions.create(model="gemini-2.5-pro", input=prompt),
    )


def local(chunks: int) -> Row:
    lines = [{"model": "qwen3", "message": {"role": "assistant", "thinking": " hmm"}}] * chunks
    end = {"message": {"role": "assistant", "content": "Yes"}, "done": True, "prompt_eval_count": 9, "eval_count": 501}
    body = [json.dumps(line).encode() + b"\n" for line in [*lines, end]]
    return (
        lambda: ollama.Client(transport=transport(httpx, body)),
        lambda client: list(client.chat("qwen3", [], stream=True)) if chunks else client.chat("qwen3", []),
    )


def rows() -> Iterator[tuple[str, Row]]:
    asking = {"stream_options": {"include_usage": True}}
    one_read = b"".join(text_stream(500))
    long_event = b"".join(chat_stream([{"content": WORDS * 3000}]))
    image = [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 500_000}}]
    yield "Whole response", chat()
    yield "Prompt of 100 kB", chat(content=WORDS * 1250)
    yield "Prompt of 1 MB", chat(content=WORDS * 12_500)
    yield "Prompt of 1 MB, Gemini interactions", interaction(WORDS * 12_500)
    yield "Base64 image of 2 MB in the request", chat(content=image)
    yield "Base64 image of 2 MB in a Gemini response", gemini_image()
    yield "Claude, thinking estimated", estimated_claude()
    yield "Stream of 500 chunks", chat(text_stream(500), **asking)
    yield "Stream of 5,000 chunks", chat(text_stream(5000), **asking)
    yield "Stream of 500 chunks, usage chunk hidden", chat(text_stream(500))
    yield "Tool-call stream of 500 chunks", chat(tool_stream(), **asking)
    yield "500 chunks in one read", chat([one_read], **asking)
    yield (
        "One chunk over 600 reads",
        chat([long_event[at : at + 512] for at in range(0, len(long_event), 512)], **asking),
    )
    yield "Ollama, whole response", local(0)
    yield "Ollama, stream of 500 chunks", local(500)
    yield "1,000 concurrent streams of 20 chunks", concurrent_streams()


def microseconds(call: Callable[[Any], Any], client: Any, calls: int) -> float:
    start = time.process_time()
    for _ in range(calls):
        call(client)
    return (time.process_time() - start) * 1e6 / calls


def measure(row: Row) -> tuple[float, float]:
    """The bare call's CPU and what the meter adds: medians over batches that take turns."""
    connect, call = row
    bare, metered = connect(), thinkmeter.wrap(connect())
    call(bare), call(metered)
    batches_per_call = microseconds(call, bare, 1) / 1e6 / SECONDS_PER_BATCH
    calls, is_long = max(round(1 / batches_per_call), 1), batches_per_call >= 20

    def batch(client: Any) -> float:
        if is_long:  # or one side may pay, in every round, for a full collection of the other's garbage
            gc.collect()
        return microseconds(call, client, calls)

    pairs = [(batch(bare), batch(metered)) for _ in range(5 if is_long else ROUNDS)]
    return statistics.median(off for off, _ in pairs), statistics.median(on - off for off, on in pairs)


def measure_log(log: Path) -> tuple[float, float]:
    """What the meter adds to a whole response, and what the call log adds to that."""
    connect, call = chat()
    bare, metered = connect(), thinkmeter.wrap(connect())

    def batch(client: Any, path: Path | None = None) -> float:
        thinkmeter.configure(log=path)
        call(client)
        return microseconds(call, client, 32)

    rounds = [(batch(bare), batch(metered), batch(metered, log)) for _ in range(3 * ROUNDS)]
    thinkmeter.configure(log=None)
    return statistics.median(on - off for off, on, _ in rounds), statistics.median(full - on for _, on, full in rounds)


def main(words: list[str]) -> None:
    def wanted(name: str) -> bool:
        return not words or any(word.lower() in name.lower() for word in words)

    thinkmeter.configure(tracer_provider=TracerProvider())
    print("| Input | Bare call, µs | Added, µs | Added |\n|---|--:|--:|--:|")
    for name, row in rows():
        if wanted(name):
            bare, added = measure(row)
            print(f"| {name} | {bare:,.0f} | {added:,.0f} | {added / bare:.0%} |", flush=True)
    if wanted("The call log"):
        with tempfile.TemporaryDirectory() as folder:
            meter, log = measure_log(Path(folder, "calls.jsonl"))
        print(f"\nThe call log adds {log:.0f} µs to the meter's {meter:.0f}: {log / meter:.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
