"""The reports of a screen and of its plan, for a terminal or a page."""

from collections.abc import Callable, Iterator

from thinkmeter.display import page, units
from thinkmeter.display.blocks import Block, Heading, Paragraph, Table, Tile, Tiles, and_more
from thinkmeter.display.units import plural
from thinkmeter.experiments import account_view
from thinkmeter.experiments.screens.grid import Cell
from thinkmeter.experiments.screens.plan import Plan
from thinkmeter.experiments.screens.screening import ScreenReport

ITEMS_IN_TERMINAL, ITEMS_ON_PAGE = 20, 1000


def html(report: ScreenReport | Plan) -> str:
    title = ("Screening plan" if isinstance(report, Plan) else "Screen") + " (simulated)" * report.simulated
    return page.render(title, "which items a model can answer beyond luck", blocks(report, on_page=True))


def blocks(report: ScreenReport | Plan, on_page: bool = False) -> Iterator[Block]:
    yield from account_view.warnings(report.account, report.simulated, report.model_labelled)
    yield from _plan(report) if isinstance(report, Plan) else _screen(report, on_page)


def _screen(report: ScreenReport, on_page: bool) -> Iterator[Block]:
    tiles = [
        Tile("Solved", f"{report.solved:,}", "beyond luck"),
        Tile("Kept", f"{report.kept:,}", "solved by no model"),
    ]
    if report.undecided:
        tiles.append(Tile("Undecided", f"{report.undecided:,}", "for want of an answer, a grade or runs"))
    yield Tiles(
        [*tiles, *account_view.tiles(report.account), Tile("Per 1,000 items", units.usd(report.cost_per_1000_usd))]
    )
    yield Heading("Models, in turn")
    rows = [
        [
            stage.model,
            *(f"{n:,}" for n in (stage.max_runs, stage.items, stage.solved, stage.runs)),
            units.usd(stage.cost_usd),
        ]
        for stage in report.stages
    ]
    yield Table(["Model", "Most runs", "Items asked", "Solved", "Runs", "Cost"], rows)
    yield Heading("The guessing floor")
    rows = [
        [
            f"{floor.options} options" if floor.options else "free text",
            f"{floor.items:,}",
            str(floor.straight_passes),
            " / ".join(units.percent(rate, 2) for rate in floor.guesser_rate_by_model),
            units.percent(floor.guesser_rate, 2),
        ]
        for floor in report.floors
    ]
    yield Table(["Kind", "Items", "Straight passes", "Guessers called solved, by model", "In all"], rows)
    yield Paragraph(
        "The test is made after every run, so in all it can pass more than one guesser in twenty.", quiet=True
    )
    kept = [item for item in report.items if item.verdict == "kept"]
    if kept:
        shown = kept[: ITEMS_ON_PAGE if on_page else ITEMS_IN_TERMINAL]
        yield Heading("Kept, with passes of runs")
        rows = [[item.id, item.band or "", *(f"{t.passes} of {t.runs}" for t in item.tallies)] for item in shown]
        yield Table(["Item", "Band", *(stage.model for stage in report.stages)], rows, text_columns=2)
        yield from and_more(len(kept) - len(shown), "screen.json")


def _plan(plan: Plan) -> Iterator[Block]:
    pilot = Tile("Pilot", f"{plan.pilot_items:,}", f"of {plural(plan.items, 'item')}, {plan.pilot_runs} runs a model")
    yield Tiles([pilot, *account_view.tiles(plan.account)])
    if not plan.grid:
        yield Paragraph("No item has a grade from both models, so there is no plan.")
        return
    yield Heading("Measured in the pilot")
    rows = [
        [
            model.model,
            units.percent(model.pass_rate),
            units.count(model.reasoning_tokens),
            units.usd(model.cost_per_call_usd),
        ]
        for model in plan.models
    ]
    yield Table(["Model", "Passes", "Thinking tokens", "Per call"], rows)
    if any(cell.cost_per_1000_usd is None for cell in plan.grid):
        yield from _grid(plan, "Calls per 1,000 items (a model has no price)", lambda c: units.count(c.calls_per_1000))
    else:
        yield from _grid(plan, "Cost per 1,000 items", lambda cell: units.usd(cell.cost_per_1000_usd))
        title = "The top of that cost's 95% interval"
        yield from _grid(plan, title, lambda cell: units.usd(cell.cost_interval[1] if cell.cost_interval else None))
    yield from _grid(plan, "Share of the items that is kept", lambda cell: units.percent(cell.kept))
    title = "Share of the kept items that a model could in fact solve, with its 95% interval"
    yield from _grid(plan, title, _solvable)
    if plan.pilot_items < plan.items:
        unseen = units.percent(1 - 0.05 ** (1 / plan.pilot_items))
        yield Paragraph(
            f"A pilot of this size can miss a kind of item that is {unseen} of the bank; --pilot takes more."
        )
    yield Paragraph("Run a cell with --runs CHEAP,FRONTIER and the same --out, which uses the pilot's answers again.")


def _solvable(cell: Cell) -> str:
    if cell.solvable_interval is None:
        return units.UNKNOWN
    low, high = (round(end * 100) for end in cell.solvable_interval)
    return f"{units.percent(cell.kept_but_solvable)} ({low}-{high})"


def _grid(plan: Plan, title: str, show: Callable[[Cell], str]) -> Iterator[Block]:
    cells = {(cell.cheap_runs, cell.frontier_runs): show(cell) for cell in plan.grid}
    down, across = (sorted({runs[side] for runs in cells}) for side in (0, 1))
    yield Heading(title)
    rows = [[f"{cheap} cheap", *(cells.get((cheap, frontier), "") for frontier in across)] for cheap in down]
    yield Table(["Most runs", *(f"{frontier} frontier" for frontier in across)], rows)
