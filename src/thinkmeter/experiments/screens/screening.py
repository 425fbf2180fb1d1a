"""A screen: which items a model can answer beyond luck, asking the cheap model first."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Literal

import msgspec
from msgspec import Struct

from thinkmeter.errors import InputError
from thinkmeter.experiments.account import Account
from thinkmeter.experiments.cases import Case
from thinkmeter.experiments.marking import Mark, Marker, total
from thinkmeter.experiments.runner import Job, Runner, check_size
from thinkmeter.experiments.screens import luck
from thinkmeter.experiments.session import Session, within
from thinkmeter.experiments.store import VERSION

SAVED = "screen.json"
DEFAULT_RUNS, MAX_RUNS = 8, 64


class Tally(Struct):
    model: str
    runs: int = 0
    passes: int = 0
    cost_usd: float | None = 0.0

    def add(self, mark: Mark) -> None:
        self.runs += 1
        self.passes += bool(mark.right)
        self.cost_usd = total([self.cost_usd, mark.cost_usd])


class Item(Struct):
    id: str
    band: str | None
    options: int | None
    verdict: Literal["solved", "kept", "undecided"] = "undecided"
    solved_by: str | None = None
    tallies: list[Tally] = []


class Stage(Struct, frozen=True):
    model: str
    max_runs: int
    items: int
    solved: int
    runs: int
    cost_usd: float | None


class Floor(Struct, frozen=True):
    """The rule for the items with so many options, and how often it takes a guesser for a solver."""

    options: int | None
    items: int
    straight_passes: int
    guesser_rate_by_model: list[float]
    guesser_rate: float


class ScreenReport(Struct, frozen=True, kw_only=True):
    v: int = VERSION
    simulated: bool
    grader: str
    model_labelled: bool
    solved: int
    kept: int
    undecided: int
    cost_per_1000_usd: float | None  # of the items with a verdict
    account: Account
    stages: list[Stage]
    floors: list[Floor]
    items: list[Item]


def screen(session: Session, runs: Sequence[int]) -> ScreenReport:
    """`runs` is the most for each model, or one number for all."""
    limits = limits_for(session, runs)
    check_size(len(session.cases) * sum(limits))
    items = [Item(case.id, case.band, case.options) for case in session.cases]
    jobs = session.jobs(session.cases)
    with session.opened() as (runner, store):
        units = [partial(_decide, runner, session.marker, limits, *pair) for pair in zip(items, jobs, strict=True)]
        session.complete(runner, units)
        report = _report(session, limits, items, runner.account)
        store.replace(SAVED, msgspec.json.encode(report))
    return report


def limits_for(session: Session, runs: Sequence[int]) -> list[int]:
    limits = list(runs) * len(session.subjects) if len(runs) == 1 else list(runs)
    if len(limits) != len(session.subjects):
        raise InputError("runs must be one number, or one for each model")
    for limit in limits:
        within("runs", limit, 0, MAX_RUNS)
    if (needed := min(luck.straight_passes(case.options) for case in session.cases)) > max(limits):
        raise InputError(f"runs must be {needed} or more: no item can be solved in fewer straight passes")
    return limits


def _decide(runner: Runner, marker: Marker, limits: Sequence[int], item: Item, jobs: Sequence[Job]) -> None:
    item.tallies = []
    for job, limit in zip(jobs, limits, strict=True):
        item.tallies.append(tally := Tally(job.subject.name))
        while (solved := luck.verdict(tally.passes, tally.runs, limit, item.options)) is None:
            mark = marker.mark(runner, job, tally.runs)
            tally.add(mark)
            if mark.right is None:  # neither a pass nor a failure, so no verdict can rest on it
                return
        if solved:
            item.verdict, item.solved_by = "solved", job.subject.name
            return
    if any(tally.runs for tally in item.tallies):  # else the limits are too low to test it
        item.verdict = "kept"


def _report(session: Session, limits: list[int], items: list[Item], account: Account) -> ScreenReport:
    stages = []
    for subject, limit in zip(session.subjects, limits, strict=True):
        tallies = [tally for item in items for tally in item.tallies if tally.model == subject.name and tally.runs]
        solved = sum(item.solved_by == subject.name for item in items)
        runs, cost = sum(tally.runs for tally in tallies), total([tally.cost_usd for tally in tallies])
        stages.append(Stage(subject.name, limit, len(tallies), solved, runs, cost))
    decided = [item for item in items if item.verdict != "undecided"]
    cost = total([tally.cost_usd for item in decided for tally in item.tallies])
    return ScreenReport(
        simulated=session.simulated,
        grader=session.marker.name,
        model_labelled=session.model_labelled,
        solved=sum(item.verdict == "solved" for item in items),
        kept=sum(item.verdict == "kept" for item in items),
        undecided=len(items) - len(decided),
        cost_per_1000_usd=cost * 1000 / len(decided) if cost is not None and decided else None,
        account=account,
        stages=stages,
        floors=_floors(session.cases, limits),
        items=items,
    )


def _floors(cases: Sequence[Case], limits: list[int]) -> list[Floor]:
    counts = Counter(case.options for case in cases)
    return [
        Floor(
            options,
            counts[options],
            luck.straight_passes(options),
            [luck.guesser_rate(options, [limit]) for limit in limits],
            luck.guesser_rate(options, limits),
        )
        for options in sorted(counts, key=luck.guess_rate)
    ]
