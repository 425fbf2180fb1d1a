"""The records: what was billed, what it cost, the call, and the verdict on its task."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

Source = Literal["reported", "estimated"]
Ending = Literal["ok", "truncated", "empty", "refused", "interrupted", "error"]


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """One line of a bill: all that one model was charged for at one set of rates.

    Counts are inclusive. Input contains its cached, cache-write and media parts, and output its reasoning and media.
    """

    model: str = ""
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    service_tier: str | None = None
    batch: bool = False
    speed: str | None = None
    cache_write_1h_tokens: int = 0
    input_audio_tokens: int = 0
    input_image_tokens: int = 0
    input_video_tokens: int = 0
    cached_audio_tokens: int = 0
    cached_image_tokens: int = 0
    cached_video_tokens: int = 0
    output_audio_tokens: int = 0
    output_image_tokens: int = 0
    output_video_tokens: int = 0
    web_searches: int = 0
    file_searches: int = 0
    upstream: str | None = None  # the provider behind a gateway, where the gateway names it
    tool: bool = False  # a hosted tool's own model: its cost is a fee, and its tokens are not the call's


class Cost(Struct, frozen=True, omit_defaults=True, gc=False):
    """US dollars by kind of token. All but `cache_saving` add up to the bill."""

    uncached: float = 0.0
    cached: float = 0.0
    cache_write: float = 0.0
    reasoning: float = 0.0
    visible: float = 0.0
    fees: float = 0.0
    cache_saving: float = 0.0  # against the same input with no cache; negative when writes cost more than reads saved

    @property
    def total(self) -> float:
        return self.uncached + self.cached + self.cache_write + self.reasoning + self.visible + self.fees


class Call(Struct, frozen=True):
    """One request to a model, with its retries. A figure that nobody knows is `None`. See docs/call.md."""

    id: str  # a result that can be fetched again (batch, background) has the same id in every process
    started_at: datetime
    provider: str
    operation: str
    request_model: str | None = None
    model: str | None = None
    response_id: str | None = None
    stream: bool = False
    trace_id: str | None = None

    input_tokens: int | None = None
    uncached_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    request_bytes: int | None = None
    added_input: Literal["media", "stored", "server_tools"] | None = None  # why input is not just the text sent

    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    visible_tokens: int | None = None
    thinking_share: float | None = None

    usage_source: Source | None = None
    reasoning_source: Source | None = None

    ttft_s: float | None = None
    time_to_visible_s: float | None = None
    duration_s: float | None = None  # None for a batch result, which nobody timed

    finish_reason: str | None = None
    truncated: bool = False
    empty_answer: bool = False
    budget_reached: bool = False
    refused: bool = False
    interrupted: bool = False
    tool_calls: int = 0
    malformed_tool_calls: int = 0
    error: str | None = None  # "http_429", an exception's class, or the vendor's error type
    attempts: int = 1

    effort: str | None = None
    thinking_budget: int | None = None
    max_tokens: int | None = None

    cost_usd: float | None = None
    reasoning_cost_usd: float | None = None
    cost_source: Literal["vendor", "table"] | None = None
    service_tier: str | None = None
    batch: bool = False
    billing: tuple[Usage, ...] = ()  # enough to price the call again; further lines: a compaction, an advisor, a tool
    cost_parts: Cost | None = None

    task: str | None = None
    task_id: str | None = None
    step: str | None = None
    tags: Mapping[str, str] = {}

    @property
    def ending(self) -> Ending:
        """How the call ended, in one word; the gravest one where several hold."""
        if self.error is not None:
            return "error"
        if self.interrupted:
            return "interrupted"
        if self.refused:
            return "refused"
        if self.truncated:
            return "truncated"
        return "empty" if self.empty_answer else "ok"

    @property
    def unpriced(self) -> bool:
        """Whether a total leaves this call out. One that failed before it used anything is not missing from it."""
        return self.cost_usd is None and (self.usage_source is not None or self.error is None)

    @property
    def waste(self) -> Literal["interrupted", "truncated", "empty"] | None:
        """Why the call bought no whole answer, if it did not."""
        if self.interrupted:
            return "interrupted"
        return "truncated" if self.truncated else "empty" if self.empty_answer else None

    @property
    def wasted(self) -> bool:
        return self.waste is not None


class Outcome(Struct, frozen=True, kw_only=True):
    """Whether one task's result was accepted. The last one for a `task_id` stands."""

    task_id: str
    accepted: bool
    score: float | None = None
    at: datetime
    task: str | None = None  # the task's name, where the process that judged it knows it
    previous: bool | None = None  # the verdict that this one replaces, where this process gave it
