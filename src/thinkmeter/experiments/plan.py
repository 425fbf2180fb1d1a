"""What a screen would cost and how well it would sort, for each number of cheap and frontier runs, from a pilot."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from thinkmeter.errors import InputError
from thinkmeter.experiments import figures, luck
from thinkmeter.experiments.account import Account
from thinkmeter.experiments.bands import Row, Stratum, scored_rows
from thinkmeter.experiments.cases import fingerprint
from thinkmeter.experiments.marking import Mark
from thinkmeter.experiments.runner import check_size, jobs_for
from thinkmeter.experiments.screening import MAX_RUNS, limits_for
from thinkmeter.experiments.session import Session, within
from thinkmeter.experiments.stats import Floats
from thinkmeter.experiments.store import VERSION

SAVED = "plan.json"
PILOT_ITEMS, PILOT_RUNS = 20, 4
GRID = (0, 1, 2, 3, 5, 8, 16, 32)
ABILITIES = np.array([0, 0.25, 0.5, 0.75, 1])  # the share of runs in which a model knows the answer, and need not guess
FITTING_ROUNDS = 500


class Measured(Struct, frozen=True):
    model: str
    pass_rate: float
    reasoning_tokens: float | None
    cost_per_call_usd: float | None


class Cell(Struct, frozen=True, kw_only=True):
    cheap_runs: int
    frontier_runs: int
    cost_per_1000_usd: float | None
    calls_per_1000: float
    kept: float  # the share of all items
    kept_but_solvable: float | None  # the share of the kept items


class Plan(Struct, frozen=True, kw_only=True):
    v: int = VERSION
    simulated: bool
    model_labelled: bool
    items: int
    pilot_items: int  # those with a grade from both models
    pilot_runs: int
    account: Account
    models: list[Measured] = []
    grid: list[Cell] = []


class Stage(NamedTuple):
    """One model at one limit on its runs. Each is [item, ability], but for the cost, which is [item]."""

    unsolved: Floats
    runs: Floats
    cost_per_run: Floats


def plan(session: Session, runs: Sequence[int], pilot_items: int = PILOT_ITEMS, pilot_runs: int = PILOT_RUNS) -> Plan:
    """The pilot's runs are stored like a screen's, so a screen into the same directory does not pay for them again."""
    if len(session.subjects) != 2:
        raise InputError("a plan needs two models: the cheap one, then the frontier one")
    within("pilot", pilot_items, 1)
    within("pilot-runs", pilot_runs, 2, MAX_RUNS)
    limits = limits_for(session, runs)
    by_case = zip(*(jobs_for(subject, session.cases) for subject in session.subjects), strict=True)
    sample = sorted(by_case, key=lambda jobs: fingerprint("pilot", jobs[0].case.id))[:pilot_items]
    check_size(len(sample) * 2 * pilot_runs)
    marks: list[Mark] = []
    with session.opened() as (runner, store):
        asked = [(job, run) for jobs in sample for run in range(pilot_runs) for job in jobs]
        units = [partial(session.marker.mark, runner, *at, marks.append) for at in asked]
        runner.complete(units, session.live, session.marker.judge)
        runner.account.insist_on_answers()
        names = [subject.name for subject in session.subjects]
        rows = [row for row in scored_rows(session.cases, marks) if len(row.marks) == 2]
        made = Plan(
            simulated=session.simulated,
            model_labelled=session.marker.judge is not None,
            items=len(session.cases),
            pilot_items=len(rows),
            pilot_runs=pilot_runs,
            account=runner.account,
            models=[_measured(rows, name) for name in names] if rows else [],
            grid=grid(rows, names, limits) if rows else [],
        )
        store.replace(SAVED, msgspec.json.encode(made))
    return made


def grid(rows: Sequence[Row], models: Sequence[str], limits: Sequence[int]) -> list[Cell]:
    belief = _abilities(rows, models) / len(rows)
    cheap, frontier = (
        {runs: _stage(rows, model, runs) for runs in sorted({limit, *(size for size in GRID if size < limit)})}
        for model, limit in zip(models, limits, strict=True)
    )
    cells = []
    for (cheap_runs, first), (frontier_runs, second) in itertools.product(cheap.items(), frontier.items()):
        if not cheap_runs and not frontier_runs:
            continue
        first_runs = np.einsum("icf,ic->i", belief, first.runs)
        second_runs = np.einsum("icf,ic,if->i", belief, first.unsolved, second.runs)
        cost = float(first_runs @ first.cost_per_run + second_runs @ second.cost_per_run)
        kept = np.einsum("icf,ic,if->cf", belief, first.unsolved, second.unsolved)
        cell = Cell(
            cheap_runs=cheap_runs,
            frontier_runs=frontier_runs,
            cost_per_1000_usd=None if np.isnan(cost) else cost * 1000,
            calls_per_1000=float(first_runs.sum() + second_runs.sum()) * 1000,
            kept=float(kept.sum()),
            kept_but_solvable=float(1 - kept[0, 0] / kept.sum()) if kept.sum() > 1e-6 else None,
        )
        cells.append(cell)
    return cells


def _pass_rates(row: Row) -> Floats:
    floor = luck.guess_rate(row.case.options)
    return np.asarray(floor + (1 - floor) * ABILITIES)


def _abilities(rows: Sequence[Row], models: Sequence[str]) -> Floats:
    """The chance of each [item, cheap ability, frontier ability].

    A few runs say little of one item: no pass in four does not show that it is unsolvable. So the mix of abilities in
    the bank is fitted to the whole pilot by expectation-maximization, and each item is read in the light of that.
    """

    def likelihood(row: Row, model: str) -> Floats:
        passes, rates = sum(bool(mark.right) for mark in row.marks[model]), _pass_rates(row)
        return np.asarray(rates**passes * (1 - rates) ** (len(row.marks[model]) - passes))

    evidence = np.array([np.outer(*(likelihood(row, model) for model in models)) for row in rows])
    belief: Floats = np.ones_like(evidence)
    for _ in range(FITTING_ROUNDS):
        belief = evidence * belief.mean(axis=0)
        belief /= belief.sum(axis=(1, 2), keepdims=True)
    return belief


def _stage(rows: Sequence[Row], model: str, limit: int) -> Stage:
    expected = np.array(
        [[luck.expectation(rate, limit, row.case.options) for rate in _pass_rates(row).tolist()] for row in rows]
    )
    costs = [np.array([mark.cost_usd for mark in row.marks[model]], dtype=float).mean() for row in rows]
    return Stage(1 - expected[..., 0], expected[..., 1], np.array(costs) if limit else np.zeros(len(rows)))


def _measured(rows: Sequence[Row], model: str) -> Measured:
    marks = figures.weighed([Stratum(model, 1.0, list(rows))], model)
    return Measured(
        model,
        figures.mean(marks, lambda mark: mark.right) or 0.0,
        figures.mean(marks, lambda mark: mark.reasoning_tokens),
        figures.mean(marks, lambda mark: mark.cost_usd),
    )
