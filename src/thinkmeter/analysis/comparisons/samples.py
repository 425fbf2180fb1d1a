"""What the statistics need from `sides` (calls with their side, 0 or 1), summed per task by DuckDB."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from thinkmeter.analysis.comparisons.measures import DURATION, Measure
from thinkmeter.analysis.intervals import Spread, Sums
from thinkmeter.analysis.logs.database import Database

MAX_CALLS_IN_UNIT = 50  # a longer task is a batch job, whose calls are separate pieces of work
BUCKET_WIDTH = 0.005  # of the logarithm of a duration

Task = str | None
Pairs = dict[Task, tuple[Any, Any]]  # for each task on both sides, its sample before and after


def pairs(db: Database, measures: Sequence[Measure]) -> dict[Measure, Pairs]:
    db.run(f"""
        CREATE VIEW units AS
        SELECT sides.*, CASE WHEN line = first_line THEN accepted END AS verdict,
            CASE WHEN calls <= {MAX_CALLS_IN_UNIT} THEN first_line ELSE line END AS unit
        FROM sides LEFT JOIN (
            SELECT side, run, count(*) AS calls, min(line) AS first_line, any_value(accepted) AS accepted
            FROM sides LEFT JOIN verdicts USING (log, run) WHERE run IS NOT NULL GROUP BY side, run
        ) USING (side, run)""")
    summed = [measure for measure in measures if measure.kind != "latency"]
    sums, units = _sums(db, summed)
    spreads = _spreads(db, units)
    return {measure: sums.get(measure, spreads) for measure in measures}


def _sums(db: Database, measures: Sequence[Measure]) -> tuple[dict[Measure, Pairs], dict[tuple[Task, int], int]]:
    """Each measure's sums, and the number of timed units of each task and side."""
    inner, outer = [f"count({DURATION}) AS timed"], ["count(*) FILTER (timed > 0)"]
    for number, measure in enumerate(measures):
        x, y = f"x{number}", f"y{number}"
        inner += [
            f"sum(CASE WHEN ({measure.value}) IS NOT NULL THEN {measure.weight} END::DOUBLE) AS {x}",
            f"sum(({measure.value})::DOUBLE) AS {y}",
        ]
        outer += [f"count({x})", *(f"sum({term})" for term in (x, y, f"{x} * {x}", f"{x} * {y}", f"{y} * {y}"))]
    rows = db.tuples(f"""
        SELECT task, side, {", ".join(outer)}
        FROM (SELECT task, side, {", ".join(inner)} FROM units GROUP BY task, side, unit) GROUP BY task, side""")
    size = len(Sums._fields)
    sums = {
        measure: _on_both_sides({(task, side): Sums(*rest[size * n : size * (n + 1)]) for task, side, _, *rest in rows})
        for n, measure in enumerate(measures)
    }
    return sums, {(task, side): timed for task, side, timed, *_ in rows}


def _spreads(db: Database, units: dict[tuple[Task, int], int]) -> Pairs:
    buckets = defaultdict(list)
    for task, side, value, calls in db.tuples(f"""
        SELECT task, side, max(seconds), count(*) FROM (SELECT task, side, {DURATION} AS seconds FROM sides)
        WHERE seconds IS NOT NULL GROUP BY task, side, floor(ln(seconds) / {BUCKET_WIDTH})"""):
        buckets[task, side].append((value, calls))
    return _on_both_sides({where: Spread(units[where], found) for where, found in buckets.items()})


def _on_both_sides(samples: dict[tuple[Task, int], Sums] | dict[tuple[Task, int], Spread]) -> Pairs:
    filled = {where: sample for where, sample in samples.items() if sample.units}
    tasks = sorted((task for task, side in filled if side == 0 and (task, 1) in filled), key=str)
    return {task: (filled[task, 0], filled[task, 1]) for task in tasks}
