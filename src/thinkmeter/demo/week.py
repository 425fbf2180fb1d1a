"""A week of the support desk's traffic, through the real meter, on a clock that skips every wait."""

import random
from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from prometheus_client import CollectorRegistry

import thinkmeter
from thinkmeter import clock
from thinkmeter.demo.app import SupportDesk
from thinkmeter.demo.models import Models
from thinkmeter.demo.vendor import Vendor

SEED = 1
BUSY_DAYS = (10, 10, 9, 9, 8, 4, 3)  # from Monday on
HOUR_S = 3600


class Telemetry(NamedTuple):
    spans: tuple[ReadableSpan, ...]
    registry: CollectorRegistry


class SimulatedClock:
    def __init__(self, start: datetime) -> None:
        self._start_ns = int(start.timestamp()) * 10**9
        self._elapsed_s = 0.0

    def monotonic(self) -> float:
        return self._elapsed_s

    def time_ns(self) -> int:
        return self._start_ns + int(self._elapsed_s * 1e9)

    def sleep(self, seconds: float) -> None:
        self._elapsed_s += max(seconds, 0)


def run_week(log: Path) -> Telemetry:
    """Append last week's calls and outcomes to the log. The figures are the same on every run at the same prices."""
    today = datetime.combine(datetime.now(UTC), time(), UTC)
    simulated = SimulatedClock(today - timedelta(days=today.weekday() + 7))
    exporter, registry = InMemorySpanExporter(), CollectorRegistry()
    tracer_provider = TracerProvider(ALWAYS_ON, shutdown_on_exit=False)
    tracer_provider.add_span_processor(SimpleSpanProcessor(exporter))
    thinkmeter.configure(log=log, registry=registry, tracer_provider=tracer_provider)
    chance = random.Random(SEED)
    desk = SupportDesk(Vendor(Models(chance), simulated.sleep), chance)
    try:
        with patch.multiple(clock, monotonic=simulated.monotonic, time_ns=simulated.time_ns):
            for due_s, job in _schedule(desk, chance):
                simulated.sleep(due_s - simulated.monotonic())
                job()
            thinkmeter.flush()
    finally:
        thinkmeter.configure(log=None, registry=None, tracer_provider=None)
    return Telemetry(exporter.get_finished_spans(), registry)


def _schedule(desk: SupportDesk, chance: random.Random) -> list[tuple[float, Callable[[], None]]]:
    """Each job with its start, in seconds into the week. Most fall in office hours."""
    volumes = {desk.triage: 260, desk.support_chat: 40, desk.fix_bug: 18, desk.extract_clauses: 50, desk.redact: 20}
    jobs = [job for job, volume in volumes.items() for _ in range(volume)]
    days = chance.choices(range(len(BUSY_DAYS)), BUSY_DAYS, k=len(jobs))
    starts = [(24 * day + chance.triangular(6, 22, 13)) * HOUR_S for day in days]
    return sorted(zip(starts, jobs, strict=True), key=lambda planned: planned[0])
