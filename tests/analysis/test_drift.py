"""Power and false alarms of the statistics alone. benchmarks/drift_power.py measures them through the logs."""

import numpy as np
import pytest

from thinkmeter.analysis import intervals
from thinkmeter.analysis.comparisons import drift
from thinkmeter.analysis.comparisons.measures import MEASURES
from thinkmeter.analysis.intervals import Spread, Sums

TRIALS = 200


def sums(x, y):
    return Sums(len(x), *map(float, (x.sum(), y.sum(), x @ x, x @ y, y @ y)))


def side(rng, calls, size, malformed=0.014, longer=1.0):
    ones = np.ones(calls)
    visible, thinking, sent, seconds = size * rng.lognormal(0, 1, (4, calls))
    chances = {"acceptance": 0.8, "malformed_tool_calls": malformed}
    return {
        **{
            m.name: sums(ones, ones * (rng.random(calls) < chances.get(m.name, 0.01)))
            for m in MEASURES
            if m.kind == "rate"
        },
        "answer_length": sums(ones, np.log1p(longer * visible)),
        "thinking_length": sums(ones, np.log1p(thinking)),
        "thinking_share": sums(visible + thinking, thinking),
        "cache_hit_rate": sums(sent, sent * (rng.random(calls) < 0.4)),
        "latency": Spread(calls, [(second, 1) for second in seconds.tolist()]),
    }


def regressions(before, after, **change):
    rng = np.random.default_rng(0)
    for _ in range(TRIALS):
        sizes = zip((50, 800), before, after, strict=False)
        tasks = {str(size): (side(rng, old, size), side(rng, new, size, **change)) for size, old, new in sizes}
        samples = {
            measure: {
                task: tuple(one.get(measure.name, one["latency"]) for one in pair) for task, pair in tasks.items()
            }
            for measure in MEASURES
        }
        yield {one.figure for one in drift.judge(samples) if one.verdict == "regression"}


@pytest.mark.parametrize(
    ("change", "figure"), [({"malformed": 0.083}, "malformed_tool_calls"), ({"longer": 1.4}, "answer_length")]
)
def test_drift_is_caught_99_times_in_100(change, figure):
    assert sum(figure in found for found in regressions([1_000], [1_000], **change)) >= 0.99 * TRIALS


@pytest.mark.parametrize(("before", "after"), [([1_000], [1_000]), ([900, 100], [100, 900]), ([1_000], [40])])
def test_false_alarms_are_at_most_1_in_100(before, after):
    assert sum(map(bool, regressions(before, after))) <= 0.01 * TRIALS


@pytest.mark.parametrize(("z", "freedom", "tabled"), [(1.96, 9, 2.262), (3.2905, 10, 4.587), (3.2905, 30, 3.646)])
def test_students_t_agrees_with_its_tables(z, freedom, tabled):
    assert intervals._student(z, freedom) == pytest.approx(tabled, rel=0.01)
