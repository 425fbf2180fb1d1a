"""The streams that are still being read, so that each is ended even if nobody closes it."""

import atexit
import os
from typing import Protocol

from thinkmeter import meter, settings


class Stream(Protocol):
    ended: bool

    def abandon(self) -> None: ...


_open: dict[Stream, object] = {}  # each with the weak reference that reports its drop
_provider_at_exit: object = None


def add(stream: Stream, watcher: object) -> None:
    global _provider_at_exit
    _open[stream] = watcher
    # Exit handlers run last to first, and this one must run before the tracer provider shuts down.
    if (provider := settings.current().spans.provider) is not _provider_at_exit:
        _provider_at_exit = provider
        atexit.unregister(abandon_all)
        atexit.register(abandon_all)


def discard(stream: Stream) -> None:
    _open.pop(stream, None)


def abandon_all() -> None:
    for stream in list(_open):
        stream.abandon()
    meter.catch_up()


def _leave_to_parent() -> None:
    while _open:
        _open.popitem()[0].ended = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
