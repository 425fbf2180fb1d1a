"""Taking in a stream. Events are timed as they arrive, and read a batch at a time, which takes less CPU."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from thinkmeter import clock, faults
from thinkmeter.clients.flight import Flight
from thinkmeter.wire import framing
from thinkmeter.wire.framing import Framing
from thinkmeter.wire.reader import Reader

BATCH_BYTES = 1 << 14
BATCH_EVENTS = 128


class Intake(Struct, eq=False):
    """Takes bytes through `feed`, or events that the SDK has parsed through `take`. No method raises."""

    flight: Flight
    reader: Reader[Any]
    framing: Framing
    _buffer: bytearray = bytearray()
    _parsed: list[object] = []
    _times: list[float] = []  # when each chunk or parsed event came
    _sizes: list[int] = []  # how long the buffer was then
    _scanned: int = 0  # the length of the unfinished event that the last batch left
    _last_time: float | None = None

    @property
    def last_time(self) -> float | None:
        return self._times[-1] if self._times else self._last_time

    def feed(self, chunk: bytes) -> None:
        self._buffer += chunk
        size = len(self._buffer)
        self._sizes.append(size)
        self._times.append(clock.monotonic())
        if size - self._scanned > BATCH_BYTES:
            self.read()

    def feed_all(self, body: bytes) -> None:
        for start in range(0, len(body), BATCH_BYTES):
            if self.framing is not framing.SKIP:
                self.feed(body[start : start + BATCH_BYTES])

    def take(self, event: object) -> None:
        self._parsed.append(event)
        self._times.append(clock.monotonic())
        if len(self._parsed) >= BATCH_EVENTS:
            self.read()

    def read(self, *, to_the_end: bool = False) -> None:
        """Read the whole events so far. At the body's end, what is left over is one too."""
        times, sizes, parsed, self._last_time = self._times, self._sizes, self._parsed, self.last_time
        self._times, self._sizes, self._parsed = [], [], []
        try:
            if times and self.flight.first_chunk_at is None:
                self.flight.first_chunk_at = times[0]
            self.reader.output.weigh()
            if parsed:
                self._read_events(self.reader.decoder.convert_all(parsed), times.__getitem__)
            elif block := self._cut_block(to_the_end):
                self._read_block(block, lambda index: self._arrival(index, block, sizes, times))
        except Exception:
            faults.report("tap")

    def _cut_block(self, to_the_end: bool) -> bytes:
        buffer = self._buffer
        end = len(buffer) if to_the_end else self.framing.end(buffer, self._scanned)
        block = bytes(buffer if end == len(buffer) else buffer[:end])
        del buffer[:end]
        if len(buffer) > framing.MAX_EVENT_BYTES:
            buffer.clear()
            self.framing = framing.after_oversize(self.framing)
        self._scanned = len(buffer)
        return block

    def _read_block(self, block: bytes, time_of: Callable[[int], float | None]) -> None:
        payloads = self.framing.payloads(block)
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

    def _arrival(self, index: int, block: bytes, sizes: list[int], times: list[float]) -> float | None:
        """When the block's event with that index was complete."""
        start = scanned = 0
        for size, at in zip(sizes, times, strict=True):
            piece = block[start:size]
            end = self.framing.end(piece, scanned)
            index -= len(self.framing.payloads(piece[:end]))
            if index < 0:
                return at
            start, scanned = start + end, len(piece) - end
        return self._last_time
