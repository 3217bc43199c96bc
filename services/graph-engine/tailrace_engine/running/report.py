"""A run, node by node: what each took, and why it failed, was skipped or is waiting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from tailrace import events
from tailrace.executions import Execution, Node
from tailrace_engine.core.behaviour import Waiting
from tailrace_engine.core.frames import Frame, Job
from tailrace_engine.running.replay import Replay

# Of a long container, this many rounds are shown at each end, and any between that went wrong.
_SHOWN_ROUNDS = 25


@dataclass
class Line:
    node: Node
    round: tuple[int, ...]
    status: str = "running"
    seconds: float = 0.0
    tokens: int = 0
    note: str = ""
    rounds: dict[int, list[Line]] = field(default_factory=lambda: defaultdict(list))


class Report:
    def __init__(self) -> None:
        self.omitted = 0
        self._top: list[Line] = []
        self._open: dict[Execution, Line] = {}

    async def read(self, replay: Replay) -> list[Line]:
        async for page in replay.catch_up():
            for event in page.events:
                self._note(event)
        scheduler = replay.fold.scheduler
        for job in scheduler.running.values():
            if job.form and not job.verdict:
                self._open[job].status, self._open[job].note = "waiting", f"for the form {job.form.token}"
            elif scheduler.paused and scheduler.hold and isinstance(job.node.behaviour, Waiting):
                self._open[job].status, self._open[job].note = "waiting", "for approval"
        for frame in dict.fromkeys(job.frame for job in scheduler.running.values()):
            self._add_waiting(frame)
        return list(self._flatten(self._top))

    def _note(self, event: events.Event) -> None:
        if isinstance(event, events.NodeStarted):
            execution = event.execution
            self._open[execution] = Line(execution.node, execution.round)
            self._lines(execution.container, execution.round).append(self._open[execution])
        elif isinstance(event, events.NodeFinished):
            line, outcome = self._open.pop(event.execution), event.outcome
            line.status, line.seconds = event.status, event.at - event.execution.started_at
            line.tokens = outcome.usage.tokens if outcome.usage else cast(Job, event.execution).spent.tokens
            reused = f"taken from run {outcome.details['reused_from']}" if "reused_from" in outcome.details else ""
            line.note = outcome.failure.message if outcome.failure else reused
        elif isinstance(event, events.NodeSkipped):
            note = (
                f"{event.cause.title} took the branch {event.handle}"
                if event.handle
                else f"the run began at {event.cause.title}"
            )
            self._lines(event.container, event.round).append(Line(event.node, event.round, "skipped", note=note))

    def _lines(self, container: Execution | None, round: tuple[int, ...]) -> list[Line]:
        return self._top if container is None else self._open[container].rounds[round[-1]]

    def _add_waiting(self, frame: Frame) -> None:
        lines = self._lines(frame.container, frame.round)
        status = {line.node.id: line.status for line in lines}
        awaited: dict[Node, list[str]] = defaultdict(list)
        for step in frame.graph.steps:
            if step.id not in status:
                lines.append(Line(step, frame.round, "waiting", note=f"for {', '.join(dict.fromkeys(awaited[step]))}"))
            if status.get(step.id, "waiting") in ("running", "waiting"):
                for _, target in step.edges:
                    awaited[target].append(step.title)

    def _flatten(self, lines: list[Line]) -> Iterator[Line]:
        for line in lines:
            yield line
            for index, inner in line.rounds.items():
                in_the_middle = _SHOWN_ROUNDS <= index < len(line.rounds) - _SHOWN_ROUNDS
                if in_the_middle and all(one.status in ("succeeded", "skipped") for one in inner):
                    self.omitted += len(inner)
                else:
                    yield from self._flatten(inner)
