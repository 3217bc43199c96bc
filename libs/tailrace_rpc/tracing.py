"""OpenTelemetry: off until an OTLP endpoint is set, and then one trace through every service."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.util.types import Attributes

from tailrace_rpc import otlp

tracer = trace.get_tracer("tailrace")
enabled = False

_NO_SPAN = nullcontext(trace.INVALID_SPAN)


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """Export this process's spans as the standard OTEL_ variables ask, and flush them on the way out."""
    global enabled
    if (protocol := otlp.protocol_for("TRACES")) is None:
        yield
        return

    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    else:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter  # type: ignore[assignment]

    provider = TracerProvider(resource=otlp.resource_of(service))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    enabled = True
    try:
        yield
    finally:
        provider.shutdown()


def span(
    name: str, kind: trace.SpanKind, attributes: Attributes = None, parent: Mapping[str, str] | None = None
) -> AbstractContextManager[trace.Span]:
    """A current span, under the current one or under the trace context in `parent`, a caller's headers."""
    if not enabled:
        return _NO_SPAN
    return _span(name, kind, attributes, None if parent is None else propagate.extract(parent))


def headers() -> dict[str, str]:
    """The current trace context, to send with a call."""
    carrier: dict[str, str] = {}
    if enabled:
        propagate.inject(carrier)
    return carrier


def mark_failed(failed: trace.Span, error_type: str, message: str | None = None) -> None:
    failed.set_attribute("error.type", error_type)
    failed.set_status(trace.StatusCode.ERROR, message)


@contextmanager
def _span(name: str, kind: trace.SpanKind, attributes: Attributes, parent: Context | None) -> Iterator[trace.Span]:
    # An exception's message may quote a prompt or a secret, so only its type is recorded.
    with tracer.start_as_current_span(
        name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            mark_failed(current, type(error).__name__)
            raise
