"""The charts of a report's page."""

from collections.abc import Iterator, Mapping, Sequence

from thinkmeter.analysis.logs.database import Figures
from thinkmeter.analysis.reports.findings import input_cost
from thinkmeter.display import charts
from thinkmeter.display.blocks import Chart
from thinkmeter.display.units import count, shown, usd

MAX_BARS = 8
MAX_LINES = 5
TIME_LABELS = {"minute": slice(11, 16), "hour": slice(5, 16), "day": slice(5, 10), "month": slice(0, 7)}


def spend_by_group(groups: Sequence[Figures], by: Sequence[str]) -> Iterator[Chart]:
    if priced := [group for group in groups if group["cost_usd"]][:MAX_BARS]:
        title = f"Spend by {' and '.join(by)}" + (f", the dearest {MAX_BARS}" if len(groups) > MAX_BARS else "")
        yield charts.bars(title, [(_name(group, by), _stack(group)) for group in priced], usd, _legend(priced))


def spend_over_time(timeline: Sequence[Figures], period: str) -> Iterator[Chart]:
    if len(timeline) > 1 and any(row["cost_usd"] for row in timeline):
        one_day = timeline[0]["start"][:10] == timeline[-1]["start"][:10]
        label = TIME_LABELS["minute" if one_day else period]
        rows = [(row["start"][label].replace("T", " "), _stack(row)) for row in timeline]
        yield charts.columns(f"Spend per {period} (UTC)", rows, usd, _legend(timeline))


def cost_per_accepted(groups: Sequence[Figures], by: Sequence[str], with_rejects: bool) -> Iterator[Chart]:
    rows = []
    for group in [group for group in groups if group["cost_per_accepted_usd"]][:MAX_BARS]:
        whole, tokens = group["cost_per_accepted_usd"], group["token_share_of_accepted"]
        rows.append((_name(group, by), [whole * tokens, whole * (1 - tokens)]))
    if len(rows) > 1:
        yield charts.bars("Cost per accepted output", rows, usd, ["tokens", "rejects"] if with_rejects else [])


def input_growth(growth: Sequence[Figures]) -> Iterator[Chart]:
    series: dict[str, list[charts.Point]] = {}
    for row in growth:
        series.setdefault(shown(row["task"]), []).append(charts.Point(row["position"], row["mean_input_tokens"]))
    if series:
        last = max(row["position"] for row in growth)
        yield charts.lines(
            "Input by a call's place in its task",
            dict(list(series.items())[:MAX_LINES]),
            charts.Axis("call", lambda place: f"{place:.0f}" if place == int(place) else "", limits=(1, last)),
            charts.Axis("mean input tokens", count),
        )


def dollars(title: str, amounts: Mapping[str, float | None]) -> Iterator[Chart]:
    if rows := [(name, [amount]) for name, amount in amounts.items() if amount]:
        yield charts.bars(title, rows, usd)


def _name(group: Figures, by: Sequence[str]) -> str:
    return " · ".join(shown(group[key]) for key in by)


def _stack(row: Figures) -> list[float]:
    other = (row["fees_usd"] or 0) + (row["unitemised_cost_usd"] or 0)
    return [row["reasoning_cost_usd"] or 0, row["visible_cost_usd"] or 0, input_cost(row), other]


def _legend(rows: Sequence[Figures]) -> list[str]:
    return ["thinking", "visible output", "input", *(["other"] if any(_stack(row)[-1] > 0 for row in rows) else [])]
