"""What every report of a sweep or a screen begins with: whether it is real, what it cost, and what went wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from thinkmeter.display import units
from thinkmeter.display.blocks import Block, Callout, Tile
from thinkmeter.display.units import plural
from thinkmeter.experiments.account import Account, Problem

STOPS = {
    "max_cost": ("The next call would be expected to pass the cost limit.", "Raise --max-cost and run it again."),
    "interrupted": ("The run was interrupted.", "Run the same command again; stored results are not paid for twice."),
    "unpriced": ("A call had no price, so the cost limit cannot be kept.", "Give its model a price, and run it again."),
}
SIMULATED = Callout("Note", "SIMULATED: these answers and prices are made up.", "They say nothing of any real model.")
SHOWN_PROBLEMS = 3


def tiles(account: Account) -> list[Tile]:
    unpriced = f", {account.unpriced_calls:,} unpriced" if account.unpriced_calls else ""
    calls = account.calls + account.judge_calls
    stored = f", {calls - account.new_calls:,} from earlier runs" if calls > account.new_calls else ""
    of_all = f"; of {calls:,} with the judge's" if account.judge_calls and (unpriced or stored) else ""
    shown = [Tile("Spent", units.usd(account.cost_usd), f"{account.calls:,} calls{of_all}{unpriced}{stored}")]
    if account.judge_calls:
        shown.append(Tile("Judge", units.usd(account.judge_cost_usd), f"{account.judge_calls:,} calls, counted apart"))
    if account.retries:
        shown.append(Tile("Retries", f"{account.retries:,}", "after rate limits and transport errors"))
    return shown


def warnings(account: Account, simulated: bool, model_labelled: bool) -> Iterator[Block]:
    if simulated:
        yield SIMULATED
    if model_labelled:
        yield Callout("Note", "The rubric's marks are model-labelled.", "A judge model gave them, and can be wrong.")
    if account.stopped:
        title, next_step = STOPS[account.stopped]
        yield Callout("Stopped", title, next_step=next_step, tone="bad")
    for name, words in account.rejected.items():
        yield Callout("Dropped", name, words, tone="bad")
    if account.errors:
        title = f"{plural(len(account.errors), 'run')} had no answer, and no score."
        yield Callout("Errors", title, _causes(account.errors), "Run the same command to try them again.", "bad")
    if account.ungraded:
        title = f"{plural(len(account.ungraded), 'answer')} could not be graded."
        next_step = "Mend the grader and run it again; the answers are stored."
        yield Callout("Grader", title, _causes(account.ungraded), next_step, "bad")


def _causes(problems: Sequence[Problem]) -> str:
    by_message = defaultdict(list)
    for problem in problems:
        by_message[problem.message].append(problem)
    commonest = sorted(by_message.items(), key=lambda item: -len(item[1]))[:SHOWN_PROBLEMS]
    return "; ".join(f"{words} ({len(alike):,}, such as case {alike[0].case})" for words, alike in commonest)
