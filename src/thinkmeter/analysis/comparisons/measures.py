"""The figures that `compare` watches: how each is counted, which way is worse, and how much of a change matters."""

from typing import Literal, NamedTuple

FIELDS = ("refused", "tool_calls", "malformed_tool_calls", "attempts")

_FINISHED = "error IS NULL AND NOT interrupted"


class Measure(NamedTuple):
    """`value` and `weight` are SQL for one call, which counts if its value is not null.

    Rates and shares change by points, and lengths and latencies by a fraction of what they were. A change counts
    from `matters` up. An interval that cannot rule out `gross` means that there is too little data.
    """

    name: str
    label: str
    kind: Literal["rate", "share", "length", "latency"]
    value: str
    matters: float
    gross: float
    rise: Literal["regression", "improvement"] = "regression"
    fall: Literal["regression", "improvement", "changed"] = "improvement"
    weight: str = "1"
    percentile: float = 0.0
    allowance: int = 1  # its shares of the chance of a false alarm

    @property
    def relative(self) -> bool:
        return self.kind in ("length", "latency")


def _failure(name: str, label: str, happened: str, among: str = "error IS NULL") -> Measure:
    return Measure(name, label, "rate", f"CASE WHEN {among} THEN ({happened})::INT END", 0.005, 0.1)


def _share(name: str, label: str, part: str, whole: str) -> Measure:
    return Measure(
        name, label, "share", f"CASE WHEN {_FINISHED} AND {whole} > 0 THEN {part} END", 0.05, 0.25, weight=whole
    )


def _length(name: str, label: str, tokens: str, among: str) -> Measure:
    # Less text is not better or worse in itself; the acceptance rate tells which.
    value = f"CASE WHEN {_FINISHED} AND {among} THEN ln({tokens} + 1) END"
    return Measure(name, label, "length", value, 0.1, 0.4, fall="changed")


def _latency(percentile: int, gross: float) -> Measure:
    label = f"p{percentile} latency"
    return Measure(f"latency_p{percentile}", label, "latency", "", 0.2, gross, percentile=percentile / 100)


DURATION = f"CASE WHEN {_FINISHED} AND duration_s > 0 THEN duration_s END"

MEASURES = (
    Measure("acceptance", "accepted", "rate", "verdict::INT", 0.02, 0.15, rise="improvement", fall="regression"),
    _failure(
        "malformed_tool_calls",
        "malformed tool calls",
        "coalesce(malformed_tool_calls, 0) > 0",
        among="tool_calls > 0 OR malformed_tool_calls > 0",
    ),
    _failure("refusals", "refusals", "refused"),
    _failure("truncation", "truncated", "truncated"),
    _failure("empty_answers", "empty answers", "empty_answer"),
    _failure("errors", "errors", "error IS NOT NULL", among="true"),
    _failure("retries", "retried", "coalesce(attempts, 1) > 1", among="true"),
    # Lengths vary so much that a real change is faint, so the one that users see gets more of the allowance.
    _length("answer_length", "answer tokens", "visible_tokens", among="visible_tokens > 0")._replace(allowance=6),
    _length("thinking_length", "thinking tokens", "reasoning_tokens", among="reasoning_tokens >= 0"),
    _share("thinking_share", "thinking share", "reasoning_tokens", "output_tokens")._replace(fall="changed"),
    _share("cache_hit_rate", "cache hit rate", "cached_tokens", "input_tokens")._replace(
        rise="improvement", fall="regression"
    ),
    _latency(50, gross=0.5),
    _latency(95, gross=1),
    _latency(99, gross=3),
)
