"""A report as blocks, for the terminal and the page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from thinkmeter.analysis.logs.database import Figures
from thinkmeter.analysis.reports import report_charts
from thinkmeter.analysis.reports.accepted import BreakEven
from thinkmeter.analysis.reports.groups import PERCENTILES
from thinkmeter.analysis.reports.report_tables import Column, section, table
from thinkmeter.display.blocks import Block, Callout, Chart, Heading, Paragraph, Table, Tile, Tiles
from thinkmeter.display.units import UNKNOWN, count, counted, percent, plural, seconds, shown, usd

if TYPE_CHECKING:
    from thinkmeter.analysis.reports.reporting import Report

PAGE_ROWS = 50
TERMINAL_ROWS = 15
MAX_FINDINGS = 5


def _times(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:.1f}x"


SPEND: list[Column] = [
    ("calls", "calls", count),
    ("cost", "cost_usd", usd),
    ("thinking % output", "thinking_share", percent),
    ("thinking % cost", "thinking_cost_share", percent),
    ("wasted", "wasted_usd", usd),
]
ACCEPTED: list[Column] = [
    ("judged tasks", "judged_tasks", count),
    ("accepted", "acceptance_rate", percent),
    ("spend per task", "cost_per_judged_task_usd", usd),
    ("cost per accepted", "cost_per_accepted_usd", usd),
]
TASKS: list[Column] = [
    ("tasks", "tasks", count),
    ("calls per task", "calls_per_task", lambda calls: UNKNOWN if calls is None else f"{calls:,.1f}"),
    ("cost per task", "cost_per_task_usd", usd),
    ("cost per accepted", "cost_per_accepted_usd", usd),
    ("input cached", "cache_hit_rate", percent),
    ("input billed/sent", "input_amplification", _times),
]
STEPS: list[Column] = [
    *SPEND[:2],
    ("cost per task", "cost_per_task_usd", usd),
    ("mean input tokens", "mean_input_tokens", count),
    SPEND[2],
]
DEAREST: list[Column] = [
    ("cost", "cost_usd", usd),
    ("input tokens", "input_tokens", count),
    ("thinking tokens", "reasoning_tokens", count),
    ("duration", "duration_s", seconds),
]


def subtitle(report: "Report") -> str:
    calls = plural(report.total["calls"], "call")
    if report.first_call is None or report.last_call is None:
        return calls
    first, last = (time[:16].replace("T", " ") for time in (report.first_call, report.last_call))
    return f"{calls}, {first} to {last} UTC"


def blocks(report: "Report", rows: int) -> Iterator[Block]:
    yield _tiles(report)
    yield Heading("Findings")
    yield from _findings(report)
    yield from _beside(report_charts.spend_by_group(report.groups, report.by))
    yield from _beside(report_charts.spend_over_time(report.timeline, report.period))
    yield from section(f"By {' and '.join(report.by)}", report.groups, report.by, SPEND, rows)
    yield from _accepted(report, rows)
    yield from _bill(report.total)
    yield from _tails(report)
    yield from section("Tasks", report.tasks, ["task"], TASKS, rows)
    yield from section("Steps", report.steps, ["task", "step"], STEPS, rows)
    yield from _growth(report.input_growth, rows)
    yield from _beside(report_charts.input_growth(report.input_growth))
    yield from _dearest(report.dearest_calls, DEAREST if rows > TERMINAL_ROWS else DEAREST[:1])  # a trace id is wide
    if remarks := _remarks(report):
        yield Heading("About these figures")
        yield from (Paragraph(remark, quiet=True) for remark in remarks)


def _beside(charts: Iterator[Chart]) -> Iterator[Chart]:
    return (replace(chart, beside=True) for chart in charts)


def _tiles(report: "Report") -> Tiles:
    total = report.total
    left_out = f", {count(total['unpriced_calls'])} unpriced" if total["unpriced_calls"] else ""
    spend = plural(total["calls"], "call") + left_out
    if report.as_logged is not None:
        spend = f"at the new prices{left_out}; {usd(report.as_logged['cost_usd'])} as logged"
    thinking = f"{percent(total['thinking_share'])} of output, {percent(total['thinking_cost_share'])} of spend"
    judged = f"{percent(total['acceptance_rate'])} of {plural(total['judged_tasks'], 'task')} accepted"
    return Tiles(
        [
            Tile("Spend", usd(total["cost_usd"]), spend),
            Tile("Thinking", usd(total["reasoning_cost_usd"]), thinking),
            Tile("Wasted", usd(total["wasted_usd"]), f"{plural(total['wasted_calls'], 'call')} left unfinished"),
            Tile(
                "Saved by caching",
                usd(total["cache_saving_usd"]),
                f"{percent(total['cache_hit_rate'])} of input cached",
            ),
            Tile(
                "Per accepted output",
                usd(total["cost_per_accepted_usd"]),
                judged if total["judged_tasks"] else "no outcomes",
            ),
        ]
    )


def _findings(report: "Report") -> Iterator[Block]:
    ranked = [finding for finding in report.findings if finding.usd is not None]
    unranked = [finding for finding in report.findings if finding.usd is None]
    for finding in ranked[:MAX_FINDINGS] + unranked:
        badge = "unpriced" if finding.usd is None else usd(finding.usd)
        yield Callout(badge, finding.title, finding.evidence, finding.next_step)
    if not report.findings:
        yield Paragraph("Nothing stands out: no task is mostly thinking, waste or rejected work.")


def _accepted(report: "Report", rows: int) -> Iterator[Block]:
    judged = [group for group in report.groups if group["judged_tasks"]]
    if not judged:
        return
    rejects, columns = report.rejects, ACCEPTED
    fate = "thrown away; give --miss-cost or --fix-cost to put a price on it"
    if rejects.repaired or rejects.cost_usd:
        fate = f"{'repaired for' if rejects.repaired else 'thrown away, and does damage of'} {usd(rejects.cost_usd)}"
        columns = [*ACCEPTED, ("of it tokens", "token_share_of_accepted", lambda share: percent(share, 1))]
    yield Heading("Cost per accepted output")
    yield Paragraph(f"A reject is {fate}.", quiet=True)
    figures, *notes = table(judged, report.by, columns, rows)
    yield figures
    yield from _beside(report_charts.cost_per_accepted(judged, report.by, rejects.cost_usd > 0))
    yield from notes
    yield from map(_break_even, report.break_evens[:rows])


def _break_even(point: BreakEven) -> Paragraph:
    cheaper, better = (" ".join(map(shown, side.values())) for side in (point.cheaper, point.better))
    costs = [("a miss", point.miss_cost_usd), ("a repair", point.fix_cost_usd)]
    above = " or ".join(f"{what} costs over {usd(cost)}" for what, cost in costs if cost)
    doubt = "" if point.beyond_chance else " The gap in acceptance could be chance: judge more tasks."
    return Paragraph(f"Break-even: {better} beats {cheaper} {f'once {above}' if above else 'at any cost'}.{doubt}")


def _bill(total: Figures) -> Iterator[Block]:
    kinds = {"uncached input": "uncached", "cached input": "cached", "cache writes": "cache_write"}
    kinds |= {"thinking": "reasoning", "visible output": "visible"}
    only_thinking_is_known = total["cache_saving_usd"] is None
    lines = [
        (
            name,
            total[f"{kind}_tokens"],
            None if only_thinking_is_known and kind != "reasoning" else total[f"{kind}_cost_usd"],
        )
        for name, kind in kinds.items()
    ]
    others = {"tool and request fees": total["fees_usd"], "not itemised": total["unitemised_cost_usd"]}
    lines += [(name, None, cost) for name, cost in others.items() if cost]
    spend = total["cost_usd"]
    yield Heading("The bill by kind of token")
    yield Table(
        ["kind", "tokens", "cost", "share"],
        [
            [name, count(n), usd(cost), percent(cost / spend if spend and cost is not None else None)]
            for name, n, cost in lines
        ],
    )
    yield from _beside(report_charts.dollars("Spend by kind of token", {name: cost for name, _, cost in lines}))


def _tails(report: "Report") -> Iterator[Block]:
    measures: list[Column] = [
        ("cost", "cost_p{}_usd", usd),
        ("thinking tokens", "reasoning_tokens_p{}", count),
        ("duration", "duration_p{}_s", seconds),
        ("time to visible output", "time_to_visible_p{}_s", seconds),
    ]
    rows = [[label, *(form(report.total[name.format(p)]) for p in PERCENTILES)] for label, name, form in measures]
    yield Heading("Tails")
    yield Table(["per call", *(f"p{p}" for p in PERCENTILES)], [row for row in rows if row[1] != UNKNOWN])
    costs = {f"p{p}": report.total[f"cost_p{p}_usd"] for p in PERCENTILES}
    costs["dearest"] = report.dearest_calls[0]["cost_usd"] if report.dearest_calls else None
    yield from _beside(report_charts.dollars("Cost of one call", costs))
    if (tail := report.dearest_percent)["share"] is not None:
        yield Paragraph(f"The dearest 1% ({plural(tail['calls'], 'call')}) is {percent(tail['share'])} of the spend.")


def _growth(growth: Sequence[Figures], rows: int) -> Iterator[Block]:
    places = [place for place in (1, 2, 3, 4, 5, 10, 15) if any(row["position"] == place for row in growth)]
    tasks: dict[str | None, Figures] = {}
    for row in growth:
        task = tasks.setdefault(row["task"], {"task": row["task"], **dict.fromkeys(map(str, places))})
        task[str(row["position"])] = row["mean_input_tokens"]
    columns: list[Column] = [(f"call {place}", str(place), count) for place in places]
    yield from section("Mean input tokens, call by call", list(tasks.values()), ["task"], columns, rows)


def _dearest(calls: Sequence[Figures], columns: Sequence[Column]) -> Iterator[Block]:
    if calls:
        yield Heading("The dearest calls")
        rows = [
            [
                *(shown(call[key]) for key in ("task", "model")),
                *(form(call[name]) for _, name, form in columns),
                call["trace_id"] or f"call {shown(call['id'])}",
            ]
            for call in calls
        ]
        yield Table(["task", "model", *(header for header, _, _ in columns), "trace id"], rows, 2)


def _remarks(report: "Report") -> list[str]:
    total = report.total
    counts = {
        "Calls with no price, left out of every cost": total["unpriced_calls"],
        "Calls whose usage is estimated, with output as a lower bound": total["estimated_calls"],
        "Calls whose split into thinking and visible is estimated": total["estimated_thinking_calls"],
        "Calls with media, stored context or server tools, left out of billed/sent": total["added_input_calls"],
        "Tasks with no outcome, left out of the cost per accepted output": total["unjudged_tasks"],
        "Tasks with no price at all, left out of the cost per task": total["unpriced_tasks"],
        "Smaller findings, in --json": len([one for one in report.findings if one.usd is not None][MAX_FINDINGS:]),
    }
    return counted(counts) + report.reading.remarks()
