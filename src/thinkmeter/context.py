"""Which work a call belongs to: tasks, steps and captures, which follow `contextvars`."""

import contextlib
import math
import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from thinkmeter import clock, meter, settings
from thinkmeter.call import Call, Outcome
from thinkmeter.scoping import ContextBlock

MAX_REMEMBERED_TASKS = 10_000


class Scope(Struct, frozen=True):
    task: str | None = None
    task_id: str | None = None
    step: str | None = None
    tags: Mapping[str, str] = {}
    captures: tuple[list[Call], ...] = ()


scope: ContextVar[Scope] = ContextVar("thinkmeter.scope", default=Scope())  # noqa: B039 (it is frozen)

_recent: OrderedDict[str, tuple[str | None, bool | None]] = OrderedDict()  # task id: its name, and its last verdict


class Task(ContextBlock[Scope]):
    """One piece of work, however many calls it takes."""

    variable = scope

    def __init__(self, name: str, id: object, tags: Mapping[str, object]) -> None:
        self.name = settings.as_text(name)
        self._given_id = None if id is None else settings.as_text(id)
        self.id = self._given_id or os.urandom(16).hex()
        self.tags = settings.as_tags(tags)

    def outcome(self, accepted: bool, score: float | None = None) -> None:
        """Say whether the result was good enough to use."""
        outcome(self.id, accepted, score, task=self.name)

    def inside(self, outer: Scope) -> Scope:
        return Scope(self.name, self.id, None, {**outer.tags, **self.tags}, outer.captures)

    def again(self) -> Self:
        return type(self)(self.name, self._given_id, self.tags)

    def begin(self) -> None:
        if self.id not in _recent and not settings.disabled():
            _remember(self.id, self.name, None)
            meter.record_task(self.name)
        self._known_before = _recent.get(self.id)

    def end(self, error: BaseException | None) -> None:
        failed = error is not None and not isinstance(error, GeneratorExit | SystemExit)
        # An outcome given in the block, in either way, has made a new entry.
        if failed and _recent.get(self.id, self._known_before) is self._known_before:
            self.outcome(accepted=False)


class Step(ContextBlock[Scope]):
    """A named part of a task."""

    variable = scope

    def __init__(self, name: str) -> None:
        self.name = settings.as_text(name)

    def inside(self, outer: Scope) -> Scope:
        return replace(outer, step=self.name)

    def again(self) -> Self:
        return type(self)(self.name)


def task(name: str, id: object = None, **tags: object) -> Task:
    """Put the calls of a block or a function under a task. Give your own `id` to judge it from elsewhere."""
    if callable(name):
        raise TypeError('task needs a name: write @thinkmeter.task("triage")')
    return Task(name, id, tags)


def step(name: str) -> Step:
    """Put the calls of a block or a function under a step of the current task."""
    if callable(name):
        raise TypeError('step needs a name: write @thinkmeter.step("plan")')
    return Step(name)


def outcome(task_id: object, accepted: bool, score: float | None = None, *, task: str | None = None) -> None:
    """Judge a task, from any process; the last verdict stands. `task` is its name, for another process's metrics."""
    if accepted not in (True, False):  # the text "no" would count as accepted
        raise TypeError(f"accepted must be True or False, not {accepted!r}")
    if settings.disabled():
        return
    task_id, accepted = settings.as_text(task_id), bool(accepted)
    name, previous = _recent.get(task_id, (None, None))
    name = name if task is None else settings.as_text(task)
    score = float(score) if score is not None and math.isfinite(score) else None
    _remember(task_id, name, accepted)
    at = datetime.fromtimestamp(clock.time_ns() / 1e9, UTC)
    meter.record_outcome(Outcome(task_id=task_id, accepted=accepted, score=score, at=at, task=name, previous=previous))


@contextlib.contextmanager
def capture() -> Iterator[list[Call]]:
    """A list that receives each call sent inside the block, when that call ends."""
    calls: list[Call] = []
    outer = scope.get()
    token = scope.set(replace(outer, captures=(*outer.captures, calls)))
    try:
        yield calls
    finally:
        with contextlib.suppress(ValueError):  # a generator may end in another context than it began in
            scope.reset(token)
        meter.catch_up()


def _remember(task_id: str, name: str | None, verdict: bool | None) -> None:
    _recent[task_id] = (name, verdict)
    if len(_recent) > MAX_REMEMBERED_TASKS:
        _recent.popitem(last=False)
