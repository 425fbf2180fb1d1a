"""How long a stream thinks before it shows anything. Needs ANTHROPIC_API_KEY."""

from anthropic import Anthropic

import thinkmeter

client = thinkmeter.wrap(Anthropic())

with (
    thinkmeter.capture() as calls,
    client.messages.stream(
        model="claude-sonnet-4-6",
        messages=[{"role": "user", "content": "Is 1001 prime?"}],
        max_tokens=4096,
        thinking={"type": "enabled", "budget_tokens": 2048},
    ) as stream,
):
    for text in stream.text_stream:
        print(text, end="", flush=True)

[call] = calls
print(f"\n{call.reasoning_tokens} thinking tokens ({call.reasoning_source})")
print(f"First output after {call.ttft_s:.1f} s, first visible text after {call.time_to_visible_s:.1f} s")
