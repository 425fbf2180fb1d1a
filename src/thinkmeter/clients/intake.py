"""Taking in a stream. Events are timed as they arrive, and read a batch at a time, which takes less CPU."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from msgspec import Struct

from thinkmeter import clock, faults
from thinkmeter.clients.flight import Flight
from thinkmeter.wire import framing
from thinkmeter.wire.framing import Framing
from thinkmeter.wire.reader import Reader

BATCH_BYTES = 1 << 15


class Intake(Struct, eq=False):
    """A relay adds to `pieces` and `times`, and calls `read` now and then. No method raises."""

    flight: Flight
    reader: Reader[Any]
    framing: Framing | None  # None where the pieces are events that the SDK has parsed, and not bytes
    decompress: Callable[[bytes], bytes] | None = None
    pieces: list[Any] = []
    times: list[float] = []  # when each piece came
    _buffer: bytearray = bytearray()
    _scanned: int = 0  # the length of the unfinished event that the last batch left
    _last_time: float | None = None

    @property
    def last_time(self) -> float | None:
        return self.times[-1] if self.times else self._last_time

    def add(self, piece: object) -> None:
        self.pieces.append(piece)
        self.times.append(clock.monotonic())

    def read_all(self, body: bytes) -> None:
        for start in range(0, len(body), BATCH_BYTES):
            if self.framing is not framing.SKIP:
                self.add(body[start : start + BATCH_BYTES])
                self.read()

    def read(self, *, to_the_end: bool = False) -> None:
        """Read the whole events so far. At the body's end, what is left over is one too."""
        pieces, times, self._last_time = self.pieces.copy(), self.times.copy(), self.last_time
        self.pieces.clear()
        self.times.clear()
        try:
            if times and self.flight.first_chunk_at is None:
                self.flight.first_chunk_at = times[0]
            self.reader.output.weigh()
            if self.framing is None:
                self._read_events(self.reader.decoder.convert_all(pieces), times.__getitem__)
            else:
                self._read_bytes(self.framing, pieces, times, to_the_end)
        except Exception:
            faults.report("tap")

    def _read_bytes(self, events: Framing, pieces: list[bytes], times: list[float], to_the_end: bool) -> None:
        pieces = list(map(self.decompress, pieces)) if self.decompress else pieces
        buffer, old = self._buffer, self._scanned
        buffer += b"".join(pieces)
        end = len(buffer) if to_the_end else events.end(buffer, old)
        block = bytes(buffer if end == len(buffer) else buffer[:end])
        del buffer[:end]
        if len(buffer) > framing.MAX_EVENT_BYTES:
            buffer.clear()
            self.framing = framing.after_oversize(events)
        self._scanned = len(buffer)

        def time_of(index: int) -> float | None:
            """When the piece came that completed the event."""
            sizes = list(accumulate(map(len, pieces)))
            return times[bisect_left(sizes, events.end_of(block, index) - old)] if times else self._last_time

        if block:
            self._read_payloads(events.payloads(block), time_of)

    def _read_payloads(self, payloads: list[bytes], time_of: Callable[[int], float | None]) -> None:
        if payloads and payloads[-1].startswith(framing.DONE):
            self.reader.saw_last_event = True
            payloads.pop()
        self._read_events(self.reader.decoder.decode_all(payloads), time_of)

    def _read_events(self, events: list[Any], time_of: Callable[[int], float | None]) -> None:
        flight, read, output = self.flight, self.reader.read, self.reader.output
        for index, event in enumerate(events):
            if event is None:
                flight.damaged = True
                continue
            read(event)
            if output.news:
                output.news, at = False, time_of(index)
                flight.first_output_at = at if flight.first_output_at is None else flight.first_output_at
                flight.first_visible_at = at if output.answered else None
