"""Each SDK's billed paths, and one way to drive any of them, sync or async."""

import asyncio
import contextlib
import inspect
from collections.abc import Callable
from typing import NamedTuple

import anthropic
import httpx
import ollama
import openai
from google import genai
from google.oauth2.credentials import Credentials

from tests import bodies
from tests.bodies import Body, aws, ndjson, sse

PROMPT = [{"role": "user", "content": "What is the capital of France?"}]
GPT = {"model": "gpt-5", "messages": PROMPT}
RESPONSE = {"model": "gpt-5", "input": PROMPT}
CLAUDE = {"model": "claude-sonnet-4-6", "messages": PROMPT, "max_tokens": 2000}
GEMINI = {"model": "gemini-2.5-pro", "contents": "What is the capital of France?"}
INTERACTION = {"model": "gemini-2.5-pro", "input": "What is the capital of France?"}


def stainless(sdk, name, **defaults):
    def connect(use_async=False, retries=0, **options):
        return getattr(sdk, "Async" * use_async + name)(max_retries=retries, **defaults | options)

    return connect


def gemini(**defaults):
    def connect(use_async=False, retries=0, **options):
        retry = {"attempts": retries + 1, "initial_delay": 0.001, "max_delay": 0.001, "jitter": 0.001}
        http = {"httpx_async_client": httpx.AsyncClient(), "retry_options": retry}  # respx cannot see aiohttp
        client = genai.Client(http_options=http, **defaults | options)
        KEEP_OPEN[:] = [*KEEP_OPEN[-15:], client]  # a client that is dropped closes its `.aio`
        return client.aio if use_async else client

    return connect


def local_ollama(use_async=False, retries=0, api_key="key"):
    kind = ollama.AsyncClient if use_async else ollama.Client
    return kind("http://127.0.0.1:11434", headers={"authorization": f"Bearer {api_key}"})


KEEP_OPEN = []
AZURE = {"azure_endpoint": "https://acme.openai.azure.com", "api_version": "2025-04-01"}
CLIENTS = {
    "openai": stainless(openai, "OpenAI", api_key="key"),
    "azure.ai.openai": stainless(openai, "AzureOpenAI", api_key="key", **AZURE),
    "aws.bedrock/openai": stainless(openai, "BedrockOpenAI", api_key="key", aws_region="us-east-1"),
    "anthropic": stainless(anthropic, "Anthropic", api_key="key"),
    "aws.bedrock": stainless(anthropic, "AnthropicBedrock", api_key="key", aws_region="us-east-1"),
    "gcp.vertex_ai/anthropic": stainless(
        anthropic, "AnthropicVertex", access_token="key", region="us-east5", project_id="p"
    ),
    "azure.ai.inference": stainless(anthropic, "AnthropicFoundry", api_key="key", resource="acme"),
    "gcp.gemini": gemini(api_key="key"),
    "gcp.vertex_ai": gemini(vertexai=True, project="p", location="us-central1", credentials=Credentials("key")),
    "ollama": local_ollama,
}


class Path(NamedTuple):
    client: str
    body: Body
    send: Callable  # takes the client
    frame: Callable | None = None  # None for a whole response
    retries: bool = True

    @property
    def provider(self):
        return self.client.partition("/")[0]


CHAT, RESPONSES, MESSAGES, GENERATE = bodies.chat(), bodies.responses(), bodies.messages(), bodies.gemini()
USAGE = {"stream_options": {"include_usage": True}}
BEDROCK = CLAUDE | {"model": "us.anthropic.claude-sonnet-4-6"}
PATHS = {
    "chat": Path("openai", CHAT, lambda c: c.chat.completions.create(**GPT)),
    "chat-stream": Path("openai", CHAT, lambda c: c.chat.completions.create(**GPT, stream=True), sse),
    "chat-stream-usage": Path("openai", CHAT, lambda c: c.chat.completions.create(**GPT, **USAGE, stream=True), sse),
    "chat-parse": Path("openai", CHAT, lambda c: c.chat.completions.parse(**GPT)),
    "chat-helper": Path("openai", CHAT, lambda c: c.chat.completions.stream(**GPT), sse),
    "chat-raw": Path("openai", CHAT, lambda c: c.chat.completions.with_raw_response.create(**GPT)),
    "chat-raw-stream": Path(
        "openai", CHAT, lambda c: c.chat.completions.with_raw_response.create(**GPT, **USAGE, stream=True), sse
    ),
    "chat-streaming-response": Path("openai", CHAT, lambda c: c.chat.completions.with_streaming_response.create(**GPT)),
    "chat-with-options": Path(
        "openai", CHAT, lambda c: c.with_options(timeout=9).copy().chat.completions.create(**GPT)
    ),
    "completions": Path("openai", bodies.completions(), lambda c: c.completions.create(model="m", prompt="Hi")),
    "completions-stream": Path(
        "openai", bodies.completions(), lambda c: c.completions.create(model="m", prompt="Hi", stream=True), sse
    ),
    "responses": Path("openai", RESPONSES, lambda c: c.responses.create(**RESPONSE)),
    "responses-stream": Path("openai", RESPONSES, lambda c: c.responses.create(**RESPONSE, stream=True), sse),
    "responses-parse": Path("openai", RESPONSES, lambda c: c.responses.parse(**RESPONSE)),
    "responses-helper": Path("openai", RESPONSES, lambda c: c.responses.stream(**RESPONSE), sse),
    "responses-beta": Path("openai", RESPONSES, lambda c: c.beta.responses.create(**RESPONSE)),
    "azure": Path("azure.ai.openai", CHAT, lambda c: c.copy().chat.completions.create(**GPT | {"model": "prod"})),
    "azure-stream": Path("azure.ai.openai", CHAT, lambda c: c.chat.completions.create(**GPT, stream=True), sse),
    "bedrock-openai": Path("aws.bedrock/openai", RESPONSES, lambda c: c.with_options().responses.create(**RESPONSE)),
    "messages": Path("anthropic", MESSAGES, lambda c: c.messages.create(**CLAUDE)),
    "messages-stream": Path("anthropic", MESSAGES, lambda c: c.messages.create(**CLAUDE, stream=True), sse),
    "messages-parse": Path("anthropic", MESSAGES, lambda c: c.messages.parse(**CLAUDE)),
    "messages-helper": Path("anthropic", MESSAGES, lambda c: c.messages.stream(**CLAUDE), sse),
    "messages-beta": Path("anthropic", MESSAGES, lambda c: c.beta.messages.create(**CLAUDE)),
    "messages-tool-runner": Path(
        "anthropic", MESSAGES, lambda c: c.beta.messages.tool_runner(**CLAUDE, tools=[]).until_done()
    ),
    "messages-raw": Path("anthropic", MESSAGES, lambda c: c.messages.with_raw_response.create(**CLAUDE)),
    "messages-streaming-response": Path(
        "anthropic", MESSAGES, lambda c: c.messages.with_streaming_response.create(**CLAUDE, stream=True), sse
    ),
    "messages-with-options": Path("anthropic", MESSAGES, lambda c: c.with_options(timeout=9).messages.create(**CLAUDE)),
    "bedrock": Path("aws.bedrock", MESSAGES, lambda c: c.copy().messages.create(**BEDROCK)),
    "bedrock-stream": Path("aws.bedrock", MESSAGES, lambda c: c.messages.create(**BEDROCK, stream=True), aws),
    "claude-vertex": Path("gcp.vertex_ai/anthropic", MESSAGES, lambda c: c.copy().messages.create(**CLAUDE)),
    "claude-vertex-stream": Path(
        "gcp.vertex_ai/anthropic", MESSAGES, lambda c: c.messages.create(**CLAUDE, stream=True), sse
    ),
    "claude-foundry": Path("azure.ai.inference", MESSAGES, lambda c: c.copy().messages.create(**CLAUDE)),
    "gemini": Path("gcp.gemini", GENERATE, lambda c: c.models.generate_content(**GEMINI)),
    "gemini-stream": Path("gcp.gemini", GENERATE, lambda c: c.models.generate_content_stream(**GEMINI), sse),
    "gemini-chat": Path("gcp.gemini", GENERATE, lambda c: c.chats.create(model="gemini-2.5-pro").send_message("Hi")),
    "gemini-chat-stream": Path(
        "gcp.gemini", GENERATE, lambda c: c.chats.create(model="gemini-2.5-pro").send_message_stream("Hi"), sse
    ),
    "vertex": Path("gcp.vertex_ai", GENERATE, lambda c: c.models.generate_content(**GEMINI)),
    "vertex-stream": Path("gcp.vertex_ai", GENERATE, lambda c: c.models.generate_content_stream(**GEMINI), sse),
    "interactions": Path("gcp.gemini", bodies.interactions(), lambda c: c.interactions.create(**INTERACTION)),
    "interactions-raw": Path(
        "gcp.gemini", bodies.interactions(), lambda c: c.interactions.with_raw_response.create(**INTERACTION)
    ),
    "interactions-stream": Path(
        "gcp.gemini", bodies.interactions(), lambda c: c.interactions.create(**INTERACTION, stream=True), sse
    ),
    "ollama-chat": Path("ollama", bodies.ollama(), lambda c: c.chat("qwen3:8b", PROMPT), retries=False),
    "ollama-chat-stream": Path(
        "ollama", bodies.ollama(), lambda c: c.chat("qwen3:8b", PROMPT, stream=True), ndjson, retries=False
    ),
    "ollama-generate": Path(
        "ollama", bodies.ollama(generate=True), lambda c: c.generate("qwen3:8b", "Hi"), retries=False
    ),
    "ollama-generate-stream": Path(
        "ollama",
        bodies.ollama(generate=True),
        lambda c: c.generate("qwen3:8b", "Hi", stream=True),
        ndjson,
        retries=False,
    ),
}
STREAMS = [name for name, path in PATHS.items() if path.frame]
WHOLES = [name for name, path in PATHS.items() if not path.frame]
FORMATS = [
    "chat",
    "completions",
    "responses",
    "messages",
    "bedrock",
    "gemini",
    "interactions",
    "ollama-chat",
    "ollama-generate",
]
FORMAT_STREAMS = [f"{name}-stream" for name in FORMATS]


async def settled(value):
    return await value if inspect.isawaitable(value) else value


@contextlib.asynccontextmanager
async def opened(path, client):
    """What the path gives, entered and parsed as its kind needs."""
    result = await settled(path.send(client))
    async with contextlib.AsyncExitStack() as stack:
        if type(result).__name__.endswith("Manager"):
            is_async = hasattr(result, "__aenter__")
            result = await stack.enter_async_context(result) if is_async else stack.enter_context(result)
        yield await settled(result.parse()) if hasattr(result, "parse") else result


async def items_of(stream, limit=None):
    """Read the stream to its end, or `break` after that many items."""
    items = []
    if hasattr(stream, "__aiter__"):
        async for item in stream:
            items.append(item)
            if len(items) == limit:
                break
    else:
        for item in stream:
            items.append(item)
            if len(items) == limit:
                break
    return items


async def consume(path, client):
    async with opened(path, client) as result:
        return await items_of(result) if path.frame else [result]


def run(path, client):
    return asyncio.run(consume(path, client))
