"""Results that can be fetched many times and are billed once: background responses, interactions, batch lines."""

import hashlib
from collections import OrderedDict
from typing import Any

from msgspec.structs import replace

from thinkmeter.clients.flight import Flight
from thinkmeter.wire.reader import Reader

MAX_WAITING = 10_000
WINDOW = 100_000  # the size of the largest batch; at least this many results are remembered, and at most twice as many

_waiting: OrderedDict[str, Flight] = OrderedDict()
_newer: dict[int, object] = {}
_older: dict[int, object] = {}


def created(flight: Flight, reader: Reader[Any], ended: float) -> None:
    """Record a new response or, if the vendor goes on working on it, keep its call until it is fetched."""
    key, background = reader.response_id, flight.request.background
    if key is None:
        flight.land(reader, ended)
    elif background and not reader.finished:
        _waiting[key] = replace(flight.afresh(), request_bytes=len(flight.body()), sent=b"")
        if len(_waiting) > MAX_WAITING:
            _waiting.popitem(last=False)
    else:
        if background or reader.background is not False:  # a fetch of it could not tell that it has been counted
            is_new(key)
        flight.land(reader, ended, call_id(flight, key) if background or reader.stable_ids else None)


def fetched(fetch: Flight, reader: Reader[Any], ended: float) -> None:
    """Record a response that is final and not yet counted, under the task that asked for it."""
    key = reader.response_id
    if key is None or not reader.finished:
        return
    flight = _waiting.pop(key, None)
    if flight is not None:
        is_new(key)
        reader.request = flight.request
    elif reader.background is not False and is_new(key):
        flight, fetch.timed = fetch, False
    else:
        return
    flight.land(reader, ended, call_id(flight, key))


def is_new(key: str) -> bool:
    global _newer, _older
    digest, claim = hash(key), object()
    if digest in _older or _newer.setdefault(digest, claim) is not claim:
        return False
    _newer[digest] = None
    if len(_newer) >= WINDOW:
        _newer, _older = {}, _newer
    return True


def call_id(flight: Flight, key: str) -> str:
    """The same in every process, so that `report` counts the result once."""
    return hashlib.blake2b(f"{flight.site.provider} {key}".encode(errors="replace"), digest_size=16).hexdigest()
