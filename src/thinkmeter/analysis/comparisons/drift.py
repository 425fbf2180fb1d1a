"""Verdicts: a change is reported when it is large enough to matter and beyond chance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Any, Literal

from msgspec import Struct

from thinkmeter.analysis import intervals
from thinkmeter.analysis.comparisons.measures import Measure
from thinkmeter.analysis.comparisons.samples import Pairs
from thinkmeter.analysis.intervals import MIN_UNITS, Estimate, Sums
from thinkmeter.analysis.logs.database import Database

FALSE_ALARMS = 0.005  # the chance that any interval in a whole comparison misses
RATE_RISE = 0.25  # a common failure must also move by this fraction of itself...
ALWAYS_MATTERS = 0.03  # ...or by this many points
VERSION_SHIFT = 0.1

Verdict = Literal["regression", "improvement", "changed", "steady", "too_little_data"]


class Drift(Struct, frozen=True):
    """One figure for one task, or for all shared tasks at a fixed mix.

    `change` and its interval are a fraction of `before` if `relative`, and else a difference. `None` is no bound.
    """

    figure: str
    scope: Literal["all", "task"]
    task: str | None
    verdict: Verdict
    before: float
    after: float
    relative: bool
    change: float
    low: float | None
    high: float | None
    sample_before: int
    sample_after: int


class Served(Struct, frozen=True):
    """A requested name that other models now answer, with each one's share of its calls."""

    task: str | None
    request_model: str | None
    before: dict[str, float]
    after: dict[str, float]


def judge(samples: Mapping[Measure, Pairs]) -> list[Drift]:
    """Half of the allowance for false alarms goes to all tasks together, and half to each on its own."""
    overall = [(measure, None, list(pairs.values())) for measure, pairs in samples.items() if pairs]
    each = [(measure, task, [pair]) for measure, pairs in samples.items() for task, pair in pairs.items()]
    if len({task for _, task, _ in each}) <= 1:
        return list(_family("task", each, FALSE_ALARMS))
    return [*_family("all", overall, FALSE_ALARMS / 2), *_family("task", each, FALSE_ALARMS / 2)]


def headline(drifts: Sequence[Drift]) -> Sequence[Drift]:
    """The figures of all tasks together, or of the only task."""
    return [one for one in drifts if one.scope == "all"] or drifts


def served_models(db: Database) -> list[Served]:
    counts: dict[tuple[str | None, str | None], tuple[dict[str, int], dict[str, int]]] = {}
    for task, requested, side, model, calls in db.tuples("""
        SELECT task, request_model, side, model, count(*) FROM sides
        WHERE error IS NULL AND NOT interrupted AND model IS NOT NULL GROUP BY ALL ORDER BY ALL"""):
        counts.setdefault((task, requested), ({}, {}))[side][model] = calls
    z = _critical(FALSE_ALARMS, sum(len(old | new) for old, new in counts.values()))
    return [
        Served(task, requested, _shares(old), _shares(new))
        for (task, requested), (old, new) in counts.items()
        if old and new and (new.keys() - old.keys() or any(_shifted(model, old, new, z) for model in old))
    ]


def _family(
    scope: Literal["all", "task"], tests: Sequence[tuple[Measure, str | None, list[Any]]], allowance: float
) -> Iterator[Drift]:
    shares = sum(measure.allowance for measure, _, pairs in tests if _could_alarm(measure, pairs))
    for measure, task, pairs in tests:
        estimate = _estimate(measure, pairs, _critical(allowance, shares / measure.allowance))
        change = estimate.after - estimate.before
        in_units = math.expm1 if measure.kind == "length" else math.exp if measure.kind == "latency" else float
        yield Drift(
            measure.name,
            scope,
            task,
            _verdict(measure, estimate),
            before=in_units(estimate.before),
            after=in_units(estimate.after),
            relative=measure.relative,
            change=math.expm1(change) if measure.relative else change,
            low=_bound(measure, estimate.low),
            high=_bound(measure, estimate.high),
            sample_before=sum(old.units for old, _ in pairs),
            sample_after=sum(new.units for _, new in pairs),
        )


def _critical(allowance: float, tests: float) -> float:
    return -NormalDist().inv_cdf(allowance / max(tests, 1) / 2)


def _could_alarm(measure: Measure, pairs: Sequence[Any]) -> bool:
    """What never happened, or has too small a sample for an interval, takes none of the allowance."""
    enough = all(sum(side.units for side in sides) >= MIN_UNITS for sides in zip(*pairs, strict=True))
    return enough and (measure.kind == "latency" or any(old.y or new.y for old, new in pairs))


def _estimate(measure: Measure, pairs: Sequence[Any], z: float) -> Estimate:
    if measure.kind == "latency":
        return intervals.percentiles(pairs, measure.percentile, z)
    return intervals.rates(pairs, z) if measure.kind == "rate" else intervals.means(pairs, z)


def _verdict(measure: Measure, estimate: Estimate) -> Verdict:
    matters, gross = (math.log1p(size) if measure.relative else size for size in (measure.matters, measure.gross))
    if measure.kind == "rate":
        matters = max(matters, min(RATE_RISE * min(estimate.before, 1 - estimate.before), ALWAYS_MATTERS))
    change = estimate.after - estimate.before
    if estimate.low > 0 and change >= matters:
        return measure.rise
    if estimate.high < 0 and -change >= matters:
        return measure.fall
    worst = estimate.high if measure.rise == "regression" else -estimate.low
    return "steady" if worst < gross else "too_little_data"


def _bound(measure: Measure, bound: float) -> float | None:
    if math.isinf(bound):
        return None
    return math.expm1(min(bound, 100)) if measure.relative else max(min(bound, 1), -1)


def _shares(calls: Mapping[str, int]) -> dict[str, float]:
    whole = sum(calls.values())
    return {model: calls[model] / whole for model in sorted(calls, key=lambda model: -calls[model])}


def _shifted(model: str, old: Mapping[str, int], new: Mapping[str, int], z: float) -> bool:
    before, after = (Sums.of_trials(calls.get(model, 0), sum(calls.values())) for calls in (old, new))
    estimate = intervals.rates([(before, after)], z)
    return abs(estimate.after - estimate.before) >= VERSION_SHIFT and (estimate.low > 0 or estimate.high < 0)
