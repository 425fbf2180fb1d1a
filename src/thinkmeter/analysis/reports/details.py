"""The parts of a report that are not groups: steps, growth within a task, time, and the dearest calls."""

import math

from thinkmeter.analysis.logs.columns import COST
from thinkmeter.analysis.logs.database import Database, Figures, select
from thinkmeter.analysis.logs.times import iso
from thinkmeter.analysis.reports.groups import BILL, THINKING_SHARE

FIELDS = ("trace_id", "effort", "provider")
MAX_ROWS = 1_000
MAX_POSITION = 20
HOUR = 3_600_000_000


def steps(db: Database) -> list[Figures]:
    """Each named step of each task; `cost_per_task_usd` is over the tasks that took the step."""
    return db.rows(f"""
        SELECT task, step, count(*) AS calls, count(*) FILTER (unpriced) AS unpriced_calls, {COST} AS cost_usd,
            fsum(cost_usd) FILTER (run IS NOT NULL) / count(DISTINCT run) AS cost_per_task_usd,
            avg(input_tokens) AS mean_input_tokens, {THINKING_SHARE} AS thinking_share
        FROM calls WHERE step IS NOT NULL GROUP BY task, step ORDER BY 5 DESC NULLS LAST, 1, 2 LIMIT {MAX_ROWS}""")


def input_growth(db: Database) -> list[Figures]:
    """The first, second and later calls of tasks that make several. The last position holds all later ones too."""
    return db.rows(f"""
        SELECT task, least(nth, {MAX_POSITION}) AS position, count(*) AS calls,
            avg(input_tokens) AS mean_input_tokens, fsum(cost_usd) AS cost_usd, fsum(input_usd) AS input_cost_usd
        FROM (
            SELECT task, input_tokens, cost_usd,
                coalesce(cost_parts.uncached, 0) + coalesce(cost_parts.cached, 0) + coalesce(cost_parts.cache_write, 0)
                    AS input_usd,
                row_number() OVER (PARTITION BY run ORDER BY started_at, line) AS nth
            FROM calls WHERE run IS NOT NULL AND input_tokens IS NOT NULL
        )
        GROUP BY 1, 2 QUALIFY count(*) OVER (PARTITION BY task) > 1
        ORDER BY round(sum(fsum(cost_usd)) OVER (PARTITION BY task), 9) DESC NULLS LAST, 1, 2 LIMIT {MAX_ROWS}""")


def timeline(db: Database) -> tuple[str, list[Figures]]:
    """The bill for each minute, hour, day or month, whichever suits the span; and which of them it is."""
    span = db.value("SELECT max(started_at) - min(started_at) FROM calls") or 0
    limits = {"minute": 2 * HOUR, "hour": 72 * HOUR, "day": 180 * 24 * HOUR}
    period = next((name for name, limit in limits.items() if span <= limit), "month")
    quiet_as_zero = select({name: f"CASE WHEN calls IS NULL THEN 0 ELSE {name} END" for name in ("calls", *BILL)})
    return period, db.rows(f"""
        WITH busy AS (
            SELECT date_trunc('{period}', make_timestamp(started_at))::TIMESTAMP AS start, count(*) AS calls,
                {select(BILL)}
            FROM calls WHERE started_at IS NOT NULL GROUP BY start
        )
        FROM (
            SELECT {iso("epoch_us(start)")} AS start, {quiet_as_zero}
            FROM (SELECT unnest(generate_series(min(start), max(start), INTERVAL 1 {period})) AS start FROM busy)
            LEFT JOIN busy USING (start) ORDER BY 1 DESC LIMIT {MAX_ROWS}
        ) ORDER BY start""")


def dearest_calls(db: Database, count: int) -> list[Figures]:
    return db.rows(f"""
        SELECT * REPLACE ({iso("started_at")} AS started_at) FROM (
            SELECT id, trace_id, started_at, task, task_id, step, model, effort,
                input_tokens, reasoning_tokens, visible_tokens, duration_s, wasted, cost_usd
            FROM calls WHERE cost_usd > 0 ORDER BY cost_usd DESC, id LIMIT {count}
        ) ORDER BY cost_usd DESC, id""")


def dearest_percent(db: Database) -> Figures:
    """The dearest 1% of the priced calls, rounded up to a whole call."""
    priced, spend = db.tuples("SELECT count(cost_usd), fsum(cost_usd) FROM calls")[0]
    calls = math.ceil(priced / 100)
    cost = db.value(f"SELECT fsum(cost_usd) FROM (SELECT cost_usd FROM calls ORDER BY 1 DESC NULLS LAST LIMIT {calls})")
    return {"calls": calls, "cost_usd": cost, "share": cost / spend if spend else None}


def unpriced_models(db: Database) -> list[Figures]:
    return db.rows(f"""
        SELECT provider, model, count(*) AS calls,
            sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
        FROM calls WHERE unpriced GROUP BY ALL ORDER BY calls DESC, 1, 2 LIMIT {MAX_ROWS}""")
