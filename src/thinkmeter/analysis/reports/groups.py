"""Every figure of a group of calls. The total, the `--by` groups and the tasks are all made here."""

from collections.abc import Mapping

from thinkmeter.analysis.logs.columns import COST
from thinkmeter.analysis.logs.database import Database, Figures, select
from thinkmeter.analysis.reports.accepted import Rejects

FIELDS = ("request_bytes", "added_input", "reasoning_source", "time_to_visible_s")
BYTES_PER_TOKEN = 4
PERCENTILES = (50, 95, 99)

_TEXT_ONLY = "added_input IS NULL AND usage_source = 'reported' AND request_bytes > 0 AND input_tokens IS NOT NULL"


def _dollars(sql: str) -> str:
    return f"CASE WHEN {COST} IS NOT NULL THEN coalesce(fsum({sql}), 0) END"


def _ratio(part: str, whole: str, where: str = "true") -> str:
    known = f"FILTER ({part} IS NOT NULL AND {whole} IS NOT NULL AND {where})"
    return f"sum({part}) {known} / nullif(sum({whole}) {known}, 0)"


THINKING_SHARE = _ratio("reasoning_tokens", "output_tokens")
BILL = {
    "cost_usd": COST,
    "uncached_cost_usd": _dollars("cost_parts.uncached"),
    "cached_cost_usd": _dollars("cost_parts.cached"),
    "cache_write_cost_usd": _dollars("cost_parts.cache_write"),
    "reasoning_cost_usd": _dollars("coalesce(reasoning_cost_usd, cost_parts.reasoning)"),
    "visible_cost_usd": _dollars("cost_parts.visible"),
    "fees_usd": _dollars("cost_parts.fees"),
    "unitemised_cost_usd": _dollars("CASE WHEN cost_parts IS NULL THEN cost_usd - coalesce(reasoning_cost_usd, 0) END"),
}
_TOKEN_KINDS = ("input", "uncached", "cached", "cache_write", "output", "reasoning", "visible")
_SUMS = {
    "calls": "count(*)",
    "unpriced_calls": "count(*) FILTER (unpriced)",
    "estimated_calls": "count(*) FILTER (usage_source = 'estimated')",
    "estimated_thinking_calls": "count(*) FILTER (reasoning_source = 'estimated')",
    "failed_calls": "count(error)",
    **BILL,
    **{f"{kind}_tokens": f"sum({kind}_tokens)" for kind in _TOKEN_KINDS},
    "thinking_share": THINKING_SHARE,
    "wasted_calls": "count(*) FILTER (wasted)",
    "truncated_calls": "count(*) FILTER (truncated)",
    "empty_calls": "count(*) FILTER (empty_answer)",
    "interrupted_calls": "count(*) FILTER (interrupted)",
    "wasted_usd": _dollars("CASE WHEN wasted THEN cost_usd END"),
    "cache_hit_rate": _ratio("cached_tokens", "input_tokens"),
    "cache_saving_usd": "CASE WHEN count(cost_parts) > 0 THEN coalesce(fsum(cost_parts.cache_saving), 0) END",
    "input_amplification": f"{BYTES_PER_TOKEN} * {_ratio('input_tokens', 'request_bytes', _TEXT_ONLY)}",
    "added_input_calls": "count(added_input)",
}
_TAILS = {
    "cost_usd": "cost_p{}_usd",
    "reasoning_tokens": "reasoning_tokens_p{}",
    "duration_s": "duration_p{}_s",
    "time_to_visible_s": "time_to_visible_p{}_s",
}
# Over tasks, each with its cost within the group. A task with no price at all is left out of what is per dollar.
_TASKS = {
    "tasks": "count(*)",
    "judged_tasks": "count(accepted)",
    "accepted_tasks": "count(*) FILTER (accepted)",
    "unjudged_tasks": "count(*) - count(accepted)",
    "unpriced_tasks": "count(*) - count(cost)",
    "acceptance_rate": "avg(accepted::INT)",
    "mean_score": "avg(score)",
    "calls_per_task": "avg(calls)",
    "cost_per_task_usd": "favg(cost)",
    "cost_per_judged_task_usd": "favg(cost) FILTER (accepted IS NOT NULL)",
    "rejected_share": "avg((NOT accepted)::INT) FILTER (cost IS NOT NULL)",
    "rejected_usd": "fsum(cost) FILTER (NOT accepted)",
}
_NO_TASKS = {name: 0 if sql.startswith("count") else None for name, sql in _TASKS.items()}
_DERIVED = ("thinking_cost_share", "cost_per_accepted_usd", "token_share_of_accepted")
_TAIL_NAMES = [name.format(percentile) for name in _TAILS.values() for percentile in PERCENTILES]
FIGURE_NAMES = (*_SUMS, *_TASKS, *_DERIVED, *_TAIL_NAMES)


def groups(db: Database, keys: Mapping[str, str], rejects: Rejects, limit: int, *, tails: bool = True) -> list[Figures]:
    """The `limit` dearest groups. `keys` maps each key's name to its SQL; with none, the one group is the total."""
    aliases = {f"key_{number}": sql for number, sql in enumerate(keys.values())} or {"key_0": "true"}
    by = ", ".join(aliases)
    calls = f"(SELECT *, {select(aliases)} FROM calls)"
    db.run(f"""
        CREATE OR REPLACE TEMP TABLE chosen AS
        FROM (SELECT {by}, {select({f"sum_{name}": sql for name, sql in _SUMS.items()})} FROM {calls} GROUP BY {by})
        ORDER BY sum_cost_usd DESC NULLS LAST, sum_calls DESC, {by} LIMIT {limit}""")
    size = len(aliases)
    found = {
        row[:size]: dict(zip(keys, row, strict=False)) | dict(zip(_SUMS, row[size:], strict=True)) | _NO_TASKS
        for row in db.tuples("FROM chosen")
    }

    def add(names: Mapping[str, str], source: str) -> None:
        same = " AND ".join(f"chosen.{alias} IS NOT DISTINCT FROM more.{alias}" for alias in aliases)
        more = f"SELECT {by}, {select(names)} FROM {source} GROUP BY {by}"
        for row in db.tuples(f"FROM ({more}) AS more SEMI JOIN chosen ON {same}"):
            found[row[:size]].update(zip(names, row[size:], strict=True))

    per_task = f"SELECT {by}, run, count(*) AS calls, {COST} AS cost FROM {calls} WHERE run IS NOT NULL GROUP BY ALL"
    add(_TASKS, f"({per_task}) LEFT JOIN verdicts USING (run)")
    for group in found.values():
        group.update(_derived(group, rejects))
    # One query for each, since exact percentiles hold all of a column in memory.
    shares = [percentile / 100 for percentile in PERCENTILES]
    for column, name in _TAILS.items() if tails else ():
        picks = {name.format(p): f"quantile_cont({column}, {shares})[{n}]" for n, p in enumerate(PERCENTILES, start=1)}
        add(picks, calls)
    return list(found.values())


def _derived(group: Figures, rejects: Rejects) -> Figures:
    figures: Figures = dict.fromkeys(_DERIVED)
    if group["cost_usd"]:
        figures["thinking_cost_share"] = group["reasoning_cost_usd"] / group["cost_usd"]
    spend = group["cost_per_judged_task_usd"]
    if spend is not None and (each := rejects.per_accepted(spend, group["rejected_share"])):
        tokens, rejected = each
        figures["cost_per_accepted_usd"] = whole = tokens + rejected * rejects.cost_usd
        figures["token_share_of_accepted"] = tokens / whole if whole else None
    return figures
