"""The few events of a run that its message and its line in the log are made of, as they were shown."""

from __future__ import annotations

from tailrace import events
from tailrace.executions import Outcome, Values
from tailrace_dsl.agents import AGENT_NODE

_NOTED = frozenset({events.RunStarted, events.RunPaused, events.RunFinished, events.AgentLogged, events.FormRequested})


class Highlights:
    def __init__(self) -> None:
        self.started: events.RunStarted | None = None
        self.inputs: Values = {}
        """Without the system variables."""
        self.query = ""
        self.outputs: Values = {}
        self.finished: events.RunFinished | None = None
        self.rounds: dict[str, events.AgentLogged] = {}
        """Of the agent of an app that has no graph, each in its last state."""
        self.forms: list[events.FormRequested] = []
        self.answers: dict[str, Outcome] = {}
        """To the forms that are closed, by their tokens. These are not yet masked."""

    def note(self, shown: list[events.Event]) -> None:
        for event in shown:
            if type(event) in _NOTED:
                self._note(event)

    def _note(self, event: events.Event) -> None:
        match event:
            case events.RunStarted(inputs=inputs):
                self.started = event
                self.inputs = {name: value for name, value in inputs.items() if not name.startswith("sys.")}
                self.query = inputs.get("sys.query", "")
            case events.RunFinished():
                self.finished, self.outputs = event, event.outputs
            case events.RunPaused():
                self.outputs = event.outputs
            case events.AgentLogged(log=log) if log.kind == "round" and event.execution.node.id == AGENT_NODE:
                self.rounds[log.id] = event
            case events.FormRequested():
                self.forms.append(event)
