"""What the standard OTEL_ variables ask for."""

from __future__ import annotations

import os
import uuid
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

Signal = Literal["TRACES", "METRICS"]

_INSTANCE = str(uuid.uuid4())


def protocol_for(signal: Signal) -> Literal["grpc", "http"] | None:
    """None if the signal is not to be exported."""
    if variable("SDK_DISABLED") == "true" or variable(f"{signal}_EXPORTER") == "none" or not _of(signal, "ENDPOINT"):
        return None
    return "grpc" if _of(signal, "PROTOCOL") == "grpc" else "http"


def resource_of(service: str) -> Resource:
    from opentelemetry.sdk.resources import Resource

    # Without an id of its own, the counters of one replica would overwrite another's.
    return Resource.create({"service.name": service, "service.namespace": "tailrace", "service.instance.id": _INSTANCE})


def variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _of(signal: Signal, name: str) -> str:
    return variable(f"EXPORTER_OTLP_{signal}_{name}") or variable(f"EXPORTER_OTLP_{name}")
