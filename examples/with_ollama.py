"""A local model, async, with a sink of your own. Needs a running Ollama and `ollama pull qwen3:8b`."""

import asyncio

from ollama import AsyncClient

import thinkmeter


def show(call: thinkmeter.Call) -> None:
    print(f"{call.reasoning_tokens} thinking tokens ({call.reasoning_source}); the call ended as: {call.ending}")


async def main() -> None:
    client = thinkmeter.wrap(AsyncClient())
    response = await client.chat("qwen3:8b", [{"role": "user", "content": "Is 1001 prime?"}], think=True)
    print(response.message.content)


thinkmeter.configure(sinks=[show])
asyncio.run(main())
