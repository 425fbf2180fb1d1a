"""A comparison as blocks, for the terminal and the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from thinkmeter.analysis.comparisons import drift
from thinkmeter.analysis.comparisons.drift import FALSE_ALARMS, Drift
from thinkmeter.analysis.comparisons.measures import MEASURES
from thinkmeter.display.blocks import Block, Callout, Heading, Paragraph, Table, Tone, and_more
from thinkmeter.display.units import UNKNOWN, count, percent, plural, seconds, shown, usd

if TYPE_CHECKING:
    from thinkmeter.analysis.comparisons.comparing import Comparison

PAGE_ROWS = 100
TERMINAL_ROWS = 20

_MEASURES = {measure.name: measure for measure in MEASURES}
_WORDS = {
    "regression": "WORSE",
    "improvement": "better",
    "changed": "changed",
    "steady": "steady",
    "too_little_data": "unclear",
}
_TONES: dict[str, Tone] = {"regression": "bad", "changed": "neutral", "improvement": "good"}


def blocks(result: "Comparison", rows: int) -> Iterator[Block]:
    headline = drift.headline(result.drift)
    yield _verdict(result, headline)
    yield from _changes(result, rows)
    yield from _spend(result)
    if headline:
        several = headline[0].scope == "all"
        yield Heading("All shared tasks, at a fixed mix" if several else f"Task {shown(headline[0].task)}")
        yield Table(
            ["figure", "before", "after", "change", "interval", "verdict"],
            [[_MEASURES[one.figure].label, *_cells(one), _WORDS[one.verdict]] for one in headline],
        )
        if several:
            yield from _tasks(result.drift, rows)
    yield Heading("About these figures")
    yield from (Paragraph(remark, quiet=True) for remark in _remarks(result))


def _verdict(result: "Comparison", headline: Sequence[Drift]) -> Callout:
    sizes = f"{plural(result.before['calls'], 'call')} before, {count(result.after['calls'])} after."
    if result.regression:
        worse = dict.fromkeys(_MEASURES[one.figure].label for one in result.drift if one.verdict == "regression")
        return Callout("FAIL", f"Regression: {', '.join(worse)}", sizes, tone="bad")
    untold = ", ".join(_MEASURES[one.figure].label for one in headline if one.verdict == "too_little_data")
    if not headline:
        return Callout(
            "UNSURE", "Too little data to tell", f"{sizes} No task is on both sides.", "Run the same tasks on both."
        )
    if result.verdict == "too_little_data":
        evidence = f"{sizes} A large change cannot be ruled out in: {untold}."
        return Callout("UNSURE", "Too little data to tell", evidence, "Collect several hundred tasks on each side.")
    return Callout(
        "PASS", "No regression", sizes + (f" Too little data to judge: {untold}." if untold else ""), tone="good"
    )


def _changes(result: "Comparison", rows: int) -> Iterator[Block]:
    moved = [one for verdict in _TONES for one in result.drift if one.verdict == verdict]
    if moved or result.served_models:
        yield Heading("What changed")
    for one in moved[:rows]:
        before, after, change, interval = _cells(one)
        where = "all tasks" if one.scope == "all" else shown(one.task)
        title = f"{where}: {_MEASURES[one.figure].label} {before} to {after}"
        evidence = f"{change} ({interval}); samples of {count(one.sample_before)} and {count(one.sample_after)}."
        yield Callout(_WORDS[one.verdict], title, evidence, tone=_TONES[one.verdict])
    for served in result.served_models[:rows]:
        title = f"{shown(served.task)}: {shown(served.request_model)} is served by {_models(served.after)}"
        yield Callout("changed", title, f"Before: {_models(served.before)}.")
    yield from and_more(len(moved[rows:]) + len(result.served_models[rows:]), "--json")


def _spend(result: "Comparison") -> Iterator[Block]:
    yield Heading("Spend")
    yield Table(
        ["", "calls", "unpriced", "cost", "per call"],
        [
            [
                f"{when}: {shown(side['name'])}",
                count(side["calls"]),
                count(side["unpriced_calls"]),
                usd(side["cost_usd"]),
                usd(side["cost_per_call_usd"]),
            ]
            for when, side in (("before", result.before), ("after", result.after))
        ],
    )
    if (spend := result.spend) is not None:
        causes = {"volume": spend.volume_usd, "mix of tasks and models": spend.mix_usd}
        causes |= {"tokens per call": spend.tokens_usd, "price": spend.price_usd, "in all": spend.change_usd}
        yield Heading("Why it changed")
        yield Table(["cause", "change"], [[name, "+" * (cost > 0) + usd(cost)] for name, cost in causes.items()])


def _tasks(drifts: Sequence[Drift], rows: int) -> Iterator[Block]:
    tasks: dict[str | None, list[str]] = {}
    for one in drifts:
        if one.scope == "task":
            tasks.setdefault(one.task, []).append(one.verdict)
    ranked = sorted(tasks.items(), key=lambda task: (-task[1].count("regression"), str(task[0])))[:rows]
    yield Heading("Figures of each task, by verdict")
    yield Table(
        ["task", *(word.lower() for word in _WORDS.values())],
        [[shown(task), *(count(verdicts.count(verdict) or None) for verdict in _WORDS)] for task, verdicts in ranked],
    )
    yield from and_more(len(tasks) - rows, "--json")


def _cells(one: Drift) -> list[str]:
    """Before, after, the change and its interval."""
    kind = _MEASURES[one.figure].kind
    values = [
        count(value) if kind == "length" else seconds(value) if kind == "latency" else percent(value, 1)
        for value in (one.before, one.after)
    ]
    unit, form = ("%", "+z,.0f") if one.relative else (" pt", "+z.1f")
    change, low, high = (None if size is None else f"{size * 100:{form}}" for size in (one.change, one.low, one.high))
    interval = f"{low or '?'} to {high or '?'}{unit}" if low or high else UNKNOWN
    return [*values, f"{change}{unit}", interval]


def _models(shares: Mapping[str, float]) -> str:
    return ", ".join(
        shown(model) + (f" ({percent(share)})" if share < 1 else "") for model, share in list(shares.items())[:5]
    )


def _remarks(result: "Comparison") -> Iterator[str]:
    yield f"All intervals hold together {percent(1 - FALSE_ALARMS, 1)} of the time. Token counts are geometric means."
    for when, tasks in (("before", result.tasks_only_before), ("after", result.tasks_only_after)):
        if tasks:
            more = f" and {count(len(tasks) - 10)} more" if len(tasks) > 10 else ""
            yield f"Tasks only {when}, so not compared: {', '.join(map(shown, tasks[:10]))}{more}."
    yield from result.reading.remarks()
