"""Which layers wrap each run, outermost first."""

from __future__ import annotations

from functools import partial
from importlib.metadata import entry_points

from tailrace.layers import ENTRY_POINT_GROUP
from tailrace_engine.layers import content
from tailrace_engine.layers.debug import DebugLayer
from tailrace_engine.layers.limits import LimitsLayer
from tailrace_engine.layers.logs import LogsLayer
from tailrace_engine.layers.metrics import MetricsLayer
from tailrace_engine.layers.onion import LayerFactory
from tailrace_engine.layers.quota import Ledger, QuotaLayer
from tailrace_engine.layers.tracing import TracingLayer
from tailrace_rpc import tracing
from tailrace_settings import Settings
from tailrace_settings.schema import Quota


def layer_stack(settings: Settings, ledger: Ledger) -> list[LayerFactory]:
    stack: list[LayerFactory] = [MetricsLayer]
    if settings.log_format == "json":
        stack.append(LogsLayer)
    if tracing.enabled:
        stack += [TracingLayer, content.ContentLayer] if content.is_asked_for() else [TracingLayer]
    if settings.log_level == "debug":
        stack.append(DebugLayer)
    stack.append(partial(LimitsLayer, limits=settings.limits))
    if settings.apps or settings.quota != Quota():
        stack.append(partial(QuotaLayer, ledger=ledger))
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry_point: entry_point.name)
    return [*stack, *(entry_point.load() for entry_point in installed)]
