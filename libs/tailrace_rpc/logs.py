"""Logs as lines of JSON, each with the trace, the span and the run that it belongs to."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

from opentelemetry import context, propagate, trace

_RUN_ID_KEY = "tailrace-run-id"

as_json = False
run_id: ContextVar[str] = ContextVar("run_id", default="")


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        span = trace.get_current_span().get_span_context()
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": record.getMessage(),
            "trace_id": span.is_valid and trace.format_trace_id(span.trace_id),
            "span_id": span.is_valid and trace.format_span_id(span.span_id),
            "run_id": run_id.get(),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in fields.items() if value})


def metadata() -> tuple[tuple[str, str], ...]:
    """For a call to another service, whose logs then name the run too."""
    return ((_RUN_ID_KEY, current),) if (current := run_id.get()) else ()


def adopt(metadata: Mapping[str, str]) -> None:
    """For the rest of the task that serves a call."""
    run_id.set(metadata.get(_RUN_ID_KEY, ""))
    context.attach(propagate.extract(metadata))
