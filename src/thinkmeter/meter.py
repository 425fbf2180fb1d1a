"""Handing finished records to the sinks, where a sink's failure stays its own."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from operator import methodcaller
from threading import get_ident
from typing import TypeVar

from thinkmeter import faults, settings
from thinkmeter.call import Call, Outcome

T = TypeVar("T")

_postponed: deque[Callable[[], None]] = deque()
_collecting_in: int | None = None  # the thread that the garbage collector is running in


def record_call(call: Call, captures: Iterable[list[Call]]) -> None:
    now = settings.current()
    for calls in captures:
        calls.append(call)
    if now.log:
        _guarded("log", now.log.write, call)
    for metrics in now.metrics:
        _guarded("metrics", metrics.call, call)
    for sink in now.sinks:
        _guarded("sink", sink, call)


def record_outcome(outcome: Outcome) -> None:
    now = settings.current()
    if now.log:
        _guarded("log", now.log.write, outcome)
    for metrics in now.metrics:
        _guarded("metrics", metrics.outcome, outcome)


def record_task(name: str) -> None:
    for metrics in settings.current().metrics:
        _guarded("metrics", metrics.task, name)


def record_unmetered(provider: str, endpoint: str) -> None:
    for metrics in settings.current().metrics:
        _guarded("metrics", partial(metrics.unmetered, provider), endpoint)


def flush() -> None:
    """Deliver every finished call to every sink, and have OpenTelemetry export what it holds."""
    catch_up()
    now = settings.current()
    for provider in (now.spans.provider, now.meter_provider):
        if hasattr(provider, "force_flush"):
            _guarded("flush", methodcaller("force_flush"), provider)


def in_collection() -> bool:
    """Whether the garbage collector is running this code. It can start inside any lock that a sink takes."""
    return _collecting_in is not None and _collecting_in == get_ident()


def postpone(work: Callable[[], None]) -> None:
    _postponed.append(work)


def catch_up() -> None:
    while _postponed and not in_collection():
        try:
            work = _postponed.popleft()
        except IndexError:  # another thread took it
            return
        work()


def watch_collections() -> None:
    if _note_collection not in gc.callbacks:
        gc.callbacks.append(_note_collection)


def _note_collection(phase: str, _: object, get_ident: Callable[[], int] = get_ident) -> None:
    global _collecting_in
    _collecting_in = get_ident() if phase == "start" else None  # bound early: modules are gone by the last collection


def _guarded(where: str, sink: Callable[[T], object], record: T) -> None:
    try:
        sink(record)
    except Exception:
        faults.report(where)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_postponed.clear)  # the parent delivers them
