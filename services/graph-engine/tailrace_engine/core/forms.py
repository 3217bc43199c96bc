"""The form filter: says how the form of a human-input node ended, just before the node finishes."""

from __future__ import annotations

from collections.abc import Callable

from tailrace import events

FORM_NODE = "human-input"
TIMEOUT_HANDLE = "__timeout"


class FormFilter:
    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self._emit = emit

    def push(self, event: events.Event) -> None:
        if type(event) is events.NodeFinished and event.status == "succeeded":
            node, outputs = event.execution.node, event.outcome.outputs
            if node.type == FORM_NODE and event.outcome.handle == TIMEOUT_HANDLE:
                self._emit(events.FormTimedOut(node, event.at))
            elif node.type == FORM_NODE:
                fields = {name: value for name, value in outputs.items() if not name.startswith("__")}
                action = outputs["__action_id"], outputs["__action_value"]
                self._emit(events.FormFilled(node, *action, outputs["__rendered_content"], fields))
        self._emit(event)
