"""Results that can be fetched many times and are billed once: background responses, interactions, batch lines."""

import hashlib
from collections import OrderedDict
from typing import Any

from msgspec.structs import replace

from thinkmeter.clients.flight import Flight
from thinkmeter.wire.reader import Reader

MAX_WAITING = 10_000


class Window:
    """The last `size` keys at least, and at most twice as many, each with the time that it was added."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: dict[int, float] = {}
        self._older: dict[int, float] = {}

    def added_at(self, key: str) -> float | None:
        return self._newer.get(hash(key), self._older.get(hash(key)))

    def add(self, key: str, at: float) -> bool:
        """Whether it is new. Of two threads with one key, only one is told so."""
        digest, claim = hash(key), at + 0.0  # an object of its own
        is_new = self._newer.setdefault(digest, claim) is claim and digest not in self._older
        if len(self._newer) >= self._size:
            self._newer, self._older = {}, self._newer
        return is_new

    def clear(self) -> None:
        self._newer, self._older = {}, {}


counted = Window(100_000)  # the size of the largest batch
_unmarked = Window(500)  # ordinary responses from servers that do not say whether one ran in the background
_waiting: OrderedDict[str, Flight] = OrderedDict()


def created(flight: Flight, reader: Reader[Any], ended: float) -> None:
    """Record a new response or, if the vendor goes on working on it, keep its call until it is fetched."""
    key, background = reader.response_id, flight.request.background
    if key is None:
        flight.land(reader, ended)
    elif (background or reader.stable_ids) and (counted.added_at(key) or 0) > flight.started:
        if flight.span:  # a fetch counted it while this stream was still open
            flight.span.end()
    elif background and not reader.finished:
        _waiting[key] = replace(flight.afresh(), request_bytes=len(flight.body()), sent=b"")
        if len(_waiting) > MAX_WAITING:
            _waiting.popitem(last=False)
    elif background or reader.stable_ids:
        counted.add(key, ended)
        flight.land(reader, ended, call_id(flight, key))
    else:
        if reader.background is not False:
            _unmarked.add(key, ended)
        flight.land(reader, ended)


def fetched(fetch: Flight, reader: Reader[Any], ended: float) -> None:
    """Record a response that is final and not yet counted, under the task that asked for it."""
    key = reader.response_id
    if key is None or not reader.finished:
        return
    flight = _waiting.pop(key, None)
    if flight is not None:
        counted.add(key, ended)
        reader.request = flight.request
    elif reader.background is not False and _unmarked.added_at(key) is None and counted.add(key, ended):
        flight, fetch.timed = fetch, False
    else:
        return
    flight.land(reader, ended, call_id(flight, key))


def call_id(flight: Flight, key: str) -> str:
    """The same in every process, so that `report` counts the result once."""
    return hashlib.blake2b(f"{flight.site.provider} {key}".encode(errors="replace"), digest_size=16).hexdigest()
