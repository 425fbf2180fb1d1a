"""The tap: it reads a response as the caller consumes it, and ends the call exactly once. No method of it raises."""

import contextlib
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Self

from opentelemetry import context as otel_context
from opentelemetry import trace

from thinkmeter import clock, faults, meter
from thinkmeter.clients import open_streams, refetches
from thinkmeter.clients.flight import Flight
from thinkmeter.clients.hooks import Tags
from thinkmeter.clients.providers import Site
from thinkmeter.wire import framing
from thinkmeter.wire.request import Params, Request
from thinkmeter.wire.routes import Route

BATCH_BYTES = 1 << 14  # events are read this many bytes at a time, which takes half the CPU of reading each alone
UNREADABLE = "unreadable_response"

sending: ContextVar["Tap | None"] = ContextVar("thinkmeter.sending", default=None)


class Tap:
    framing = framing.WHOLE
    answered = False  # the request got the response that the caller will read
    ended = False
    _damaged = False
    _last_read_at = 0.0

    def __init__(self, client: object, site: Site, route: Route, request: Request, tags: Tags) -> None:
        self.client = client
        self.route = route
        self.reader = route.reader(request)
        self.flight = Flight(site, request, tags)
        self._buffer = bytearray()
        self._scanned = 0
        self._arrivals: list[tuple[int, float]] = []  # how long the buffer was, and when
        if route.kind == "create" and not request.background:  # the others may never come to a call
            self.flight.start_span(self.reader.operation)

    def __enter__(self) -> Self:
        """While the request is sent, hooks further down can find the tap, and HTTP spans nest under the call's."""
        flight = self.flight
        self._tokens = (
            sending.set(self),
            flight.span and otel_context.attach(trace.set_span_in_context(flight.span, flight.parent)),
        )
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        ours, theirs = self._tokens
        try:
            sending.reset(ours)
        except ValueError:  # a coroutine that was dropped in mid-request is closed from another context
            theirs = None
        if theirs:
            otel_context.detach(theirs)
        if not self.answered:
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

    def watch(self, owner: object = None) -> None:
        """The response outlives the request: end the call if its owner is dropped, or the interpreter exits."""
        open_streams.add(self, owner is not None and weakref.ref(owner, lambda _: meter.postpone(self.abandon)))

    def feed(self, chunk: bytes) -> None:
        """More bytes of the body."""
        self._buffer += chunk
        size = len(self._buffer)
        self._arrivals.append((size, clock.monotonic()))
        if size - self._scanned > BATCH_BYTES and not self.ended:
            self._read_buffer(last=False)

    def read_whole(self, body: bytes | str) -> None:
        """A body that the SDK already holds, and the end of the call."""
        try:
            if len(body) <= framing.MAX_EVENT_BYTES:
                self._read_event(self.reader.decoder.decode(body))
        except Exception:
            faults.report("tap")
        self.end()

    def read_parsed(self, parsed: object) -> None:
        """An event that the SDK has already parsed."""
        try:
            self._last_read_at = now = clock.monotonic()
            self.flight.first_chunk_at = self.flight.first_chunk_at or now
            self._read_event(self.reader.decoder.convert(parsed))
            if self.reader.output.news:
                self._note_news(now)
        except Exception:
            faults.report("tap")
        if self.reader.error:  # the SDK raises next, and may never come back here
            self.end()

    def end(self, error: BaseException | None = None, *, left: bool = False, at: float | None = None) -> None:
        """The response is over: read to its end, failed with that error, or left by the caller."""
        if self.__dict__.setdefault("ended", token := [True]) is not token:  # atomic, should two threads end it
            return
        flight, ended = self.flight, at or clock.monotonic()
        flight.left = left or not (error is None or isinstance(error, Exception))  # cancelled, or closed
        flight.cut_short = left or error is not None
        if isinstance(error, Exception):
            flight.error = _error_type(error)
        open_streams.discard(self)
        meter.when_safe(lambda: self._finish(ended))

    def abandon(self) -> None:
        """Nobody will read any more. The call lasted until the last read."""
        self.end(left=True, at=self._arrivals[-1][1] if self._arrivals else self._last_read_at or None)

    def _finish(self, ended: float) -> None:
        if self._buffer:
            self._read_buffer(last=True)
        try:
            self._land(ended)
        except Exception:
            faults.report("tap")

    def _land(self, ended: float) -> None:
        flight, reader = self.flight, self.reader
        if self._damaged and flight.error is None and not reader.finished:
            flight.error = UNREADABLE
        if self.route.kind == "fetch":
            refetches.fetched(flight, reader, ended)
        elif reader.can_be_fetched:
            refetches.created(flight, reader, ended)
        elif flight.attempts or flight.error or flight.left:
            flight.land(reader, ended)
        elif flight.span:  # middleware answered in the vendor's place
            flight.span.end()

    def _read_buffer(self, *, last: bool) -> None:
        buffer, arrivals = self._buffer, self._arrivals
        self._arrivals = []
        if arrivals:
            self.flight.first_chunk_at = self.flight.first_chunk_at or arrivals[0][1]
            self._last_read_at = arrivals[-1][1]
        # The rest of a response that was cut short is half an event.
        end = len(buffer) if last and not self.flight.cut_short else self.framing.end(buffer, self._scanned)
        block = bytes(buffer) if end == len(buffer) else bytes(buffer[:end])
        del buffer[:end]
        if len(buffer) > framing.MAX_EVENT_BYTES:
            buffer.clear()
            self.framing = framing.after_oversize(self.framing)
        self._scanned = len(buffer)
        try:
            self._read_block(block, arrivals)
        except Exception:
            faults.report("tap")

    def _read_block(self, block: bytes, arrivals: list[tuple[int, float]]) -> None:
        frames, payload_of = self.framing.frames(block), self.framing.payload
        decode, read, output = self.reader.decoder.decode, self.reader.read, self.reader.output
        for index, frame in enumerate(frames):
            payload = payload_of(frame)
            if payload and (event := decode(payload)) is not None:
                read(event)
                if output.news:
                    self._note_news(_arrival(block, frames[: index + 1], arrivals) or self._last_read_at)
            elif payload.strip() == b"[DONE]":
                self.reader.saw_last_event = True
            elif payload.strip():
                self._damaged = True

    def _read_event(self, event: Any) -> None:
        if event is None:
            self._damaged = True
        else:
            self.reader.read(event)

    def _note_news(self, at: float) -> None:
        flight, output = self.flight, self.reader.output
        output.news = False
        flight.first_output_at = flight.first_output_at or at
        flight.first_visible_at = at if output.answered else None


def awaiting(client: object) -> Tap | None:
    """The tap of the request that this client is sending, if it is metered and has no answer yet."""
    tap = sending.get()
    return tap if tap is not None and tap.client is client and not tap.answered else None


@contextlib.contextmanager
def untapped() -> Iterator[None]:
    """A request that is not metered, which middleware may send from within one that is."""
    token = sending.get() and sending.set(None)
    try:
        yield
    finally:
        if token:
            sending.reset(token)


def _arrival(block: bytes, frames: list[bytes], arrivals: list[tuple[int, float]]) -> float | None:
    """When the last of those frames, the first ones of the block, was complete."""
    end = 0
    for frame in frames:
        end = block.find(frame, end) + len(frame)
    return next((at for size, at in arrivals if size >= end), None)


def _error_type(error: Exception) -> str:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return f"http_{status}" if type(status) is int and 300 <= status < 600 else type(error).__name__
