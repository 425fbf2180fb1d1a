"""Recording rules that turn each counter into exact amounts, and the queries that add those up.

`increase()` misses whatever a series holds when it first appears, which for rare, dear calls is most of the money.
These rules note each counter's value at every evaluation and record the difference from the last note, so each
increment is counted once, whatever the intervals.
"""

from typing import Any

from thinkmeter.sinks.metrics import CALL_COST, METRICS, START_TIME, Metric

Rule = dict[str, Any]

MEMORY_HOURS = 1  # the longest gap in scrapes or evaluations that is bridged
STARTED = f"instance:{START_TIME}:max"
SAME_TARGET = "on (job, instance)"


def rules() -> list[Rule]:
    """In the order in which they must run."""
    found: list[Rule] = [{"record": STARTED, "expr": f"max by (job, instance) ({START_TIME})"}]
    for metric in METRICS:
        if not metric.buckets or metric is CALL_COST:  # whose count is the priced calls
            found += _rules_for(metric)
    return found


def delta(metric: Metric) -> str:
    """The series that holds what each evaluation added to a counter, or to a histogram's count."""
    return f"job:{_stem(metric)}:delta"


def total(metric: Metric, window: str, by: str = "", *matchers: str) -> str:
    """What a counter gained in the window."""
    return f"{_sum(by)}(sum_over_time({selector(delta(metric), *matchers)}[{window}]))"


def buckets(metric: Metric, window: str, by: str = "", *matchers: str) -> str:
    """What a histogram's buckets gained in the window. Near enough for percentiles, with no rule for each bucket."""
    series = selector(f"{metric.name}_bucket", *matchers)
    new = f"{series} unless {series} offset {window}"
    return f"{_sum(f'{by}, le' if by else 'le')}(({new}) or increase({series}[{window}]))"


def ratio(part: str, whole: str) -> str:
    """Zero where the part never occurred, and nothing where the whole is zero."""
    return f"({part} or 0 * {whole}) / ({whole} > 0)"


def selector(name: str, *matchers: str) -> str:
    return f"{name}{{{', '.join(matchers)}}}" if matchers else name


def _rules_for(metric: Metric) -> list[Rule]:
    counter = f"{metric.name}_count" if metric.buckets else metric.name
    value, started = f"instance:{_stem(metric)}:last", f"instance:{_stem(metric)}:started"
    # A pushed series has no stale marker, so it lingers after a restart; it must not take the new start time.
    current = f"timestamp({counter}) >= {SAME_TARGET} group_left () max by (job, instance) (timestamp({START_TIME}))"
    grown = f"({value} - {_before(value)} >= 0) unless ({started} != {_before(started)})"
    # An old process that is new to these rules holds spend from nobody knows when, perhaps counted already.
    old_stranger = f"{STARTED} < time() - {MEMORY_HOURS * 3600} unless {_before(STARTED)}"
    new_or_reset = f"{value} unless {SAME_TARGET} ({old_stranger})"
    return [
        {"record": started, "expr": f"0 * ({current}) + {SAME_TARGET} group_left () {STARTED}"},
        # The range keeps the last scrape of a process that has gone since.
        {"record": value, "expr": f"last_over_time({counter}[5m])"},
        {"record": delta(metric), "expr": f"sum without (instance, pod) (\n  ({grown})\n  or ({new_or_reset})\n)"},
    ]


def _before(recorded: str) -> str:
    """What the previous evaluation recorded."""
    return f"last_over_time({recorded}[{MEMORY_HOURS}h] offset 1ms)"


def _stem(metric: Metric) -> str:
    return f"{metric.name}_count" if metric.buckets else metric.name.removesuffix("_total")


def _sum(by: str) -> str:
    return f"sum by ({by}) " if by else "sum"
