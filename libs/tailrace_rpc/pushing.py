"""Sends this process's metrics by OTLP. Importing it loads the SDK."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.sdk.metrics import MeterProvider, export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from tailrace_rpc import metrics, otlp

_CUMULATIVE = export.AggregationTemporality.CUMULATIVE


@contextmanager
def pushing(service: str) -> Iterator[None]:
    """At the standard interval, and once more on the way out."""
    if otlp.protocol_for("METRICS") == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
    else:
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter  # type: ignore[assignment]

    reader = export.PeriodicExportingMetricReader(OTLPMetricExporter(), metric_producers=[_Producer()])
    provider = MeterProvider([reader], otlp.resource_of(service), shutdown_on_exit=False)
    try:
        yield
    finally:
        provider.shutdown()


class _Producer(export.MetricProducer):
    def produce(self, timeout_millis: float = 10_000) -> list[export.ScopeMetrics]:
        found = [export.Metric(one.name, one.description, one.unit, _data(one)) for one in metrics.read_all()]
        return [export.ScopeMetrics(InstrumentationScope("tailrace"), found, "")]


def _data(reading: metrics.Reading) -> export.Sum | export.Gauge | export.Histogram:
    since, now = int(metrics.STARTED_AT * 1e9), time.time_ns()
    if reading.kind == "histogram":
        histograms = [
            export.HistogramDataPoint(
                attributes, since, now, int(sum(counts)), total, list(map(int, counts)), reading.bounds, None, None
            )
            for attributes, (*counts, total) in reading.series
        ]
        return export.Histogram(histograms, _CUMULATIVE)
    points = [export.NumberDataPoint(attributes, since, now, float(value)) for attributes, (value,) in reading.series]
    return export.Sum(points, _CUMULATIVE, is_monotonic=True) if reading.kind == "counter" else export.Gauge(points)
