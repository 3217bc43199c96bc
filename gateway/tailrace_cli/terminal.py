"""Live progress: the last few nodes stay under the text, with a spinner on each that runs."""

from __future__ import annotations

import sys
from collections import deque

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from tailrace.runs.v1 import events_pb2 as pb
from tailrace_cli.findings import printable
from tailrace_cli.progress import Progress, node_line, node_name, run_line

_SHOWN = 6
_STYLES = {pb.STATUS_FAILED: "red", pb.STATUS_PARTIAL_SUCCEEDED: "yellow"}


class LiveProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._line = ""  # The text's last line, until it is complete.
        self._running: dict[str, Spinner] = {}
        self._finished: deque[Text] = deque(maxlen=_SHOWN)
        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console,
            get_renderable=self._render,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=15,
        )
        self._live.start()

    def write(self, text: str) -> None:
        if not sys.stdout.isatty():
            return super().write(text)
        complete, newline, self._line = (self._line + printable(text)).rpartition("\n")
        return self._console.print(Text(complete), soft_wrap=True) if newline else None

    def note(self, event: pb.Event) -> None:
        if event.HasField("node_started"):
            execution = event.node_started.execution
            self._running[execution.id] = Spinner("dots", Text(f"running {node_name(execution)}"), style="cyan")
        elif event.HasField("node_finished"):
            finished = event.node_finished
            self._running.pop(finished.execution.id, None)
            self._finished.append(Text(node_line(finished), _STYLES.get(finished.status, "dim")))
        elif event.HasField("agent_logged") and (line := self._log_line(event.agent_logged)):
            self._console.print(Text(line, _STYLES.get(event.agent_logged.status, "dim")))
        elif event.HasField("run_finished"):
            self._finished.append(Text(run_line(event.run_finished), _STYLES.get(event.run_finished.status, "green")))

    def close(self) -> None:
        if self._line:
            self.write("\n")
        self._live.stop()
        super().close()
        for line in self._finished:
            self._console.print(line)

    def _render(self) -> RenderableType:
        # Rich calls this from a thread of its own, hence the copies.
        text = [Text(self._line)] if self._line else []
        return Group(*text, *self._finished.copy(), *list(self._running.values())[:_SHOWN])
