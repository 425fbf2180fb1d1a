"""The same metrics through OpenTelemetry, for teams that push OTLP.

Each instrument has its Prometheus name in full and no unit, so that no translation on the way changes it.
"""

import time
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from opentelemetry.metrics import MeterProvider, Observation
from opentelemetry.util.types import Attributes

from thinkmeter.sinks.metric_sink import LOCK, LabelSets, MetricSink, Row, WrittenRow
from thinkmeter.sinks.metrics import (
    DEFAULT_MAX_LABEL_SETS,
    METRICS,
    START_TIME,
    START_TIME_SUMMARY,
    Labels,
    Metric,
)


class Instruments(LabelSets):
    def __init__(self, provider: MeterProvider) -> None:
        super().__init__()
        meter = provider.get_meter("thinkmeter")
        started = time.time()
        meter.create_observable_gauge(START_TIME, [lambda _: [Observation(started)]], description=START_TIME_SUMMARY)
        self._writers: dict[Metric, Callable[[float, Attributes], None]] = {}
        for metric in METRICS:
            if metric.buckets:
                self._writers[metric] = meter.create_histogram(
                    metric.name, description=metric.summary, explicit_bucket_boundaries_advisory=metric.buckets
                ).record
            else:
                self._writers[metric] = meter.create_counter(metric.name, description=metric.summary).add

    def row(self, labels: Labels) -> Row:
        # The SDK takes its exemplars from the current span.
        return WrittenRow(lambda series, value: self._writers[series.metric](value, dict(labels + series.labels)))


_instruments: WeakKeyDictionary[MeterProvider, Instruments] = WeakKeyDictionary()


class OtelMetricsSink(MetricSink):
    def __init__(
        self, meter_provider: MeterProvider, labels: Sequence[str] = (), max_label_sets: int = DEFAULT_MAX_LABEL_SETS
    ) -> None:
        with LOCK:
            if meter_provider not in _instruments:
                _instruments[meter_provider] = Instruments(meter_provider)
        super().__init__(_instruments[meter_provider], labels, max_label_sets)
