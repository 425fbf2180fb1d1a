"""Taking in a file of batch results, where each line is a call of its own."""

from collections.abc import Callable

from msgspec.structs import replace

from thinkmeter import clock
from thinkmeter.clients import refetches
from thinkmeter.clients.intake import Intake
from thinkmeter.wire import batch, framing


class BatchIntake(Intake):
    _is_batch: bool = False

    def _read_payloads(self, payloads: list[bytes], time_of: Callable[[int], float | None]) -> None:
        for line in filter(bytes.strip, payloads):
            self._is_batch = self._is_batch or b'"custom_id"' in line
            if not self._is_batch:  # OpenAI serves every kind of file from the same endpoint
                self.framing = framing.SKIP
                return
            result = batch.read_result(line)
            if result and refetches.counted.add(result[0], clock.monotonic()):
                key, reader = result
                # How the download went says nothing of the results in it.
                flight = replace(self.flight.afresh(), batch=True, timed=False, attempts=1)
                flight.land(reader, clock.monotonic(), refetches.call_id(flight, key))
