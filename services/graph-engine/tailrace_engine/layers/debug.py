"""Logs every event."""

from __future__ import annotations

import logging
import reprlib

from tailrace import events
from tailrace.layers import Layer

log = logging.getLogger(__name__)

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 200


class DebugLayer(Layer):
    def on_event(self, event: events.Event) -> None:
        log.debug("run %s: %s %s", self.run.id, type(event).__name__, _gist(event))


def _gist(event: events.Event) -> str:
    match event:
        case events.NodeFinished() | events.NodeRetried():
            return f"{event.execution.node.id} {_short.repr(event.outcome.failure or event.outcome.outputs)}"
        case events.NodeStarted() | events.FormRequested() | events.RoundsOpened() | events.RoundStarted():
            return event.execution.node.id
        case events.NodeSkipped():
            return f"{event.node.id}, because of {event.cause.id}"
        case events.TextChunk() | events.TextReplaced() | events.ReasoningChunk():
            return _short.repr(event.text)
        case events.AgentLogged():
            return f"{event.execution.node.id} {event.log.label} {event.log.status}"
        case events.RunFinished():
            return f"{event.status} {event.error}"
        case _:
            return ""
