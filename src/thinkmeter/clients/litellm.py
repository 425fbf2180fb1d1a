"""What a LiteLLM proxy says in its headers: the cost, and the model behind an alias."""

import math
from collections.abc import Mapping

from thinkmeter.clients.providers import site_at
from thinkmeter.clients.tap import Tap

PROVIDERS = {  # by the prefix of its model names
    "openai": "openai",
    "anthropic": "anthropic",
    "gemini": "gcp.gemini",
    "vertex_ai": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
}


def read_headers(tap: Tap, headers: Mapping[str, str], streamed: bool) -> None:
    ours = {name.removeprefix("x-litellm-"): value for name, value in headers.items() if name.startswith("x-litellm-")}
    if not ours:
        return
    tap.flight.free = "cache-key" in ours  # a hit in its own cache repeats the usage
    if not streamed:  # a stream's headers come before its cost is known
        tap.flight.gateway_cost = _dollars(ours.get("response-cost"))
        tap.reader.vendor_output_cost = _dollars(ours.get("response-cost-output"))
    prefix, _, model = ours.get("model-name", "").partition("/")
    # "openai/" is also its prefix for any compatible server, so a stated host decides.
    provider = site_at(ours["model-api-base"]).provider if ours.get("model-api-base") else PROVIDERS.get(prefix)
    if model and provider:
        tap.flight.upstream = (provider, model[:256])


def _dollars(header: str | None) -> float | None:
    try:
        amount = float(header or "")
    except ValueError:
        return None
    return amount if 0 < amount < math.inf else None
