"""The form filter: says how the form of a human-input node ended, just before the node finishes."""

from __future__ import annotations

from collections.abc import Callable

from tailrace import events
from tailrace.executions import Node, Outcome

FORM_NODE = "human-input"
TIMEOUT_HANDLE = "__timeout"


class FormFilter:
    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self._emit = emit

    def push(self, event: events.Event) -> None:
        if (
            type(event) is events.NodeFinished
            and event.status == "succeeded"
            and event.execution.node.type == FORM_NODE
        ):
            self._emit(form_ending(event.execution.node, event.outcome, event.at))
        self._emit(event)


def form_ending(node: Node, answer: Outcome, at: float) -> events.Event:
    if answer.handle == TIMEOUT_HANDLE:
        return events.FormTimedOut(node, at)
    outputs = answer.outputs
    fields = {name: value for name, value in outputs.items() if not name.startswith("__")}
    return events.FormFilled(
        node, outputs["__action_id"], outputs["__action_value"], outputs["__rendered_content"], fields
    )
