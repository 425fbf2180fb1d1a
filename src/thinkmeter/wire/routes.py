"""Which wire format a request's URL speaks, and which billed endpoints have no reader."""

import re
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from thinkmeter.wire.anthropic_messages import MessagesReader
from thinkmeter.wire.embeddings import EmbeddingsReader
from thinkmeter.wire.gemini_generate import GenerateReader
from thinkmeter.wire.gemini_interactions import InteractionsReader
from thinkmeter.wire.ollama import OllamaChatReader, OllamaGenerateReader
from thinkmeter.wire.openai_chat import ChatReader, CompletionReader
from thinkmeter.wire.openai_responses import ResponsesReader
from thinkmeter.wire.reader import Reader


class Route(Struct, frozen=True):
    reader: type[Reader[Any]]
    kind: Literal["create", "fetch", "batch"] = "create"


class Unmetered(Struct, frozen=True):
    endpoint: str


_ROUTES: dict[str, Route | Unmetered] = {
    r"POST .*/chat/completions": Route(ChatReader),
    r"POST .*/completions": Route(CompletionReader),
    r"POST .*/responses(/compact)?": Route(ResponsesReader),
    r"POST .*/v1/messages": Route(MessagesReader),
    r"POST .*:(generate|streamGenerate)Content": Route(GenerateReader),
    r"POST .*/interactions": Route(InteractionsReader),
    r"POST .*/api/chat": Route(OllamaChatReader),
    r"POST .*/api/generate": Route(OllamaGenerateReader),
    r"POST .*(/embeddings|/api/embed|:embedContent|:batchEmbedContents|embed[^/]*:predict)": Route(EmbeddingsReader),
    r"GET .*/responses/[^/]+|POST .*/responses/[^/]+/cancel": Route(ResponsesReader, "fetch"),
    r"GET .*/interactions/[^/]+|POST .*/interactions/[^/]+/cancel": Route(InteractionsReader, "fetch"),
    r"GET .*/files/[^/]+/content": Route(ChatReader, "batch"),
    r"GET .*/messages/batches/[^/]+/results": Route(MessagesReader, "batch"),
    r"POST .*(/images/(generations|edits|variations)|:predict)": Unmetered("images"),
    r"POST .*/audio/(speech|transcriptions|translations)": Unmetered("audio"),
    r"POST .*(/videos(/edits|/extensions|/[^/]+/remix)?|:predictLongRunning)": Unmetered("video"),
    r"POST .*/(realtime/calls|live/sessions)": Unmetered("realtime"),
    r"POST .*/threads(/[^/]+)?/runs(/[^/]+/submit_tool_outputs)?": Unmetered("assistants"),
    r"POST .*/((v1|agents)/sessions(/[^/]+/events)?|deployments/[^/]+/run)": Unmetered("agents"),
    r"POST .*/decisions": Unmetered("decisions"),
    r"POST .*/evals/[^/]+/runs": Unmetered("evals"),
    r"POST .*/(fine_tuning/jobs|tuningJobs|tunedModels)": Unmetered("tuning"),
    r"POST .*(:batchGenerateContent|:asyncBatchEmbedContent|/batchPredictionJobs)": Unmetered("batch"),
    r"POST .*/cachedContents": Unmetered("cache_storage"),
    r"POST .*/v1/complete": Unmetered("text_completion"),
}
_PATTERNS = [(re.compile(pattern), route) for pattern, route in _ROUTES.items()]


@lru_cache(maxsize=256)
def route_of(method: str, path: str) -> Route | Unmetered | None:
    """`None` for a request that is not billed. The path is without its query."""
    line = f"{method.upper()} /{path.strip('/')}"
    return next((route for pattern, route in _PATTERNS if pattern.fullmatch(line)), None)
