"""This process's metrics, as plain numbers that are read when someone asks.

One measurement through OpenTelemetry's SDK costs more than all of a run's do here, so these can always be on.
"""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, Literal

from msgspec import Struct

from tailrace_rpc import otlp

Labels = tuple[str, ...]
Kind = Literal["counter", "gauge", "histogram"]

# The bounds that the GenAI conventions advise, with more at the ends for quick requests and long runs.
SECONDS = (0.001, 0.0025, 0.005, *(round(0.01 * 2**power, 2) for power in range(14)), 300, 900, 3600)
TOKENS = tuple(4**power for power in range(14))
OVERFLOW = "_OTHER"
STARTED_AT = time.time()

_MOST_SERIES = 2000
_instruments: dict[str, Instrument] = {}


class Reading(Struct):
    """An instrument, at one moment."""

    name: str
    kind: Kind
    unit: str
    description: str
    bounds: Sequence[float]
    series: list[tuple[dict[str, str], list[float]]]
    """Each is its attributes and its value. That of a histogram is the count of each bucket, and then the sum."""


class Instrument:
    kind: ClassVar[Kind]

    def __init__(
        self, name: str, unit: str, description: str, labels: Labels = (), bounds: Sequence[float] = ()
    ) -> None:
        self._name, self._unit, self._description, self._labels, self._bounds = name, unit, description, labels, bounds
        self._series: dict[Labels, list[float]] = {}
        self._followed: dict[Labels, Callable[[], float]] = {}
        _instruments[name] = self

    def read(self) -> Reading:
        """It may be called from another thread, hence the copies."""
        values = self._series.copy() | {labels: [read()] for labels, read in self._followed.copy().items()}
        series = [
            ({name: label for name, label in zip(self._labels, labels, strict=True) if label}, value.copy())
            for labels, value in values.items()
        ]
        return Reading(self._name, self.kind, self._unit, self._description, self._bounds, series)

    def _new(self, labels: Labels) -> list[float]:
        if len(self._series) >= _MOST_SERIES:
            labels = (OVERFLOW,) * len(labels)
        return self._series.setdefault(labels, [0] * (len(self._bounds) + 2 if self._bounds else 1))


class Counter(Instrument):
    kind: ClassVar[Kind] = "counter"

    def add(self, labels: Labels, amount: float = 1) -> None:
        (self._series.get(labels) or self._new(labels))[0] += amount

    def follow(self, labels: Labels, read: Callable[[], float]) -> None:
        """For a number that is kept elsewhere. `read` must not block."""
        self._followed[labels] = read


class Gauge(Counter):
    kind = "gauge"


class Histogram(Instrument):
    kind = "histogram"

    def record(self, labels: Labels, value: float) -> None:
        counts = self._series.get(labels) or self._new(labels)
        counts[bisect_left(self._bounds, value)] += 1
        counts[-1] += value


def read_all() -> list[Reading]:
    return [reading for instrument in list(_instruments.values()) if (reading := instrument.read()).series]


def exporting(service: str) -> AbstractContextManager[None]:
    """Export them as the standard OTEL_ variables ask."""
    if otlp.protocol_for("METRICS") is None:
        return nullcontext()
    from tailrace_rpc.pushing import pushing

    return pushing(service)


Counter("process.cpu.time", "s", "The CPU time of the process.").follow((), time.process_time)
Gauge("process.uptime", "s", "How long the process has run.").follow((), lambda: time.time() - STARTED_AT)
