"""The tap for a file of batch results, where each line is a call of its own."""

import copy

from thinkmeter import clock
from thinkmeter.clients import refetches
from thinkmeter.clients.tap import Tap
from thinkmeter.wire import batch, framing


class BatchTap(Tap):
    framing = framing.LINES
    _is_batch = False

    def _read_block(self, block: bytes, arrivals: list[tuple[int, float]]) -> None:
        for line in block.split(b"\n"):
            # OpenAI serves every kind of file from the same endpoint.
            self._is_batch = self._is_batch or b'"custom_id"' in line
            if line.strip() and not self._is_batch:
                self.framing = framing.SKIP
            if self.framing is framing.SKIP:
                return
            result = batch.read_result(line)
            if result and refetches.is_new(result[0]):
                key, reader = result
                flight = copy.copy(self.flight)
                flight.batch, flight.timed, flight.attempts = True, False, 1
                flight.cut_short, flight.left, flight.error = False, False, None
                flight.land(reader, clock.monotonic(), refetches.call_id(flight, key))

    def _land(self, ended: float) -> None:
        """The download itself is free."""
