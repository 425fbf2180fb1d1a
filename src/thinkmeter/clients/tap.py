"""The tap: it follows one request to the end of its response, and ends the call exactly once. No method raises."""

import weakref
from contextvars import ContextVar, Token
from functools import partial
from typing import Any, Self

from msgspec import Struct

from thinkmeter import clock, faults, meter
from thinkmeter.clients import open_streams, refetches
from thinkmeter.clients.batch_intake import BatchIntake
from thinkmeter.clients.flight import Flight
from thinkmeter.clients.intake import Intake
from thinkmeter.wire import framing
from thinkmeter.wire.reader import Reader
from thinkmeter.wire.request import Params
from thinkmeter.wire.routes import Route

_sending: ContextVar["Tap | None"] = ContextVar("thinkmeter.sending", default=None)


class Untapped(Struct, eq=False, kw_only=True):
    """A request that is not metered. It hides the tap of any request whose middleware sent it."""

    _token: "Token[Tap | None] | None" = None

    def __enter__(self) -> None:
        self._token = _sending.set(None)

    def __exit__(self, *_: object) -> None:
        _stop_sending(self._token)


class Tap(Struct, eq=False):
    """In its `with` block the request is being sent, and hooks further down can find it."""

    client: object
    route: Route
    flight: Flight
    reader: Reader[Any]
    answered: bool = False  # the request got the response that the caller will read
    failed_status: int | None = None  # of the last attempt, which may yet be retried
    ended: bool = False
    _intake: Intake | None = None
    _token: "Token[Tap | None] | None" = None

    def __enter__(self) -> Self:
        self._token = _sending.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        _stop_sending(self._token)
        self._token = None  # it refers to the context, which an open stream must not keep alive
        if not self.answered:
            if self.failed_status and error is None:  # middleware hid the failure
                self.answer(self.failed_status)
            self.end(error)

    def attempt(self, body: bytes | Params) -> None:
        self.flight.attempts += 1
        self.flight.sent = body

    def answer(self, status: int = 200) -> None:
        self.answered = True
        if status < 300:
            self.flight.billed = True
        else:
            self.flight.error = f"http_{status}"

    def read_whole(self, body: bytes | str) -> None:
        """A body that the SDK already holds, and the end of the call."""
        try:
            if len(body) > framing.MAX_EVENT_BYTES:
                pass
            elif (event := self.reader.decoder.decode(body)) is None:
                self.flight.damaged = True
            else:
                self.reader.read(event)
        except Exception:
            faults.report("tap")
        self.end()

    def open_intake(self, events: framing.Framing | None = None) -> Intake:
        """Where to put a response that comes piece by piece."""
        if self.route.kind == "batch":
            self._intake = BatchIntake(self.flight, self.reader, framing.LINES)
        else:
            self._intake = Intake(self.flight, self.reader, events)
        return self._intake

    def watch(self, owner: object = None) -> None:
        """The response outlives the request: end the call if its owner is dropped, or the interpreter exits."""
        open_streams.add(self, owner is not None and weakref.ref(owner, lambda _: meter.postpone(self.abandon)))

    def end(self, error: BaseException | None = None, *, left: bool = False, abandoned: bool = False) -> None:
        """The response is over: read to its end, failed with that error, or left by the caller."""
        if self.ended:
            return
        self.ended = True
        collected = meter.in_collection()
        # A call that nobody was reading any more lasted until its last read.
        ended = (self._intake and (abandoned or collected) and self._intake.last_time) or clock.monotonic()
        if left or error is not None:
            self.flight.cut_short = True
            if isinstance(error, Exception):
                self.flight.error = _error_type(error)
            else:  # closed, or cancelled
                self.flight.left = True
        open_streams.discard(self)
        if collected:
            meter.postpone(partial(self._land, ended))
        else:
            self._land(ended)

    def abandon(self) -> None:
        self.end(left=True, abandoned=True)

    def _land(self, ended: float) -> None:
        flight, reader, kind = self.flight, self.reader, self.route.kind
        if self._intake:
            self._intake.read(to_the_end=not flight.cut_short)
        try:
            if kind == "fetch":
                refetches.fetched(flight, reader, ended)
            elif kind == "batch":  # its lines have landed, and the download is free
                pass
            elif reader.can_be_fetched:
                refetches.created(flight, reader, ended)
            elif flight.attempts or flight.cut_short:
                flight.land(reader, ended)
            elif flight.span:  # middleware answered in the vendor's place
                flight.span.end()
        except Exception:
            faults.report("tap")


def unanswered() -> Tap | None:
    """The tap of the request that is being sent, if it is metered and has no answer yet."""
    tap = _sending.get()
    return tap if tap is not None and not tap.answered else None


def awaiting(client: object) -> Tap | None:
    """The same, if it is this client's."""
    tap = unanswered()
    return tap if tap is not None and tap.client is client else None


def _stop_sending(token: "Token[Tap | None] | None") -> None:
    try:
        if token:
            _sending.reset(token)
    except ValueError:  # a coroutine that was dropped in mid-request is closed from another context
        pass


def _error_type(error: Exception) -> str:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return f"http_{status}" if type(status) is int and 300 <= status < 600 else type(error).__name__
