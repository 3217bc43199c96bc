"""Shows a run's nodes on stderr while its text goes to stdout: live on a terminal, and as plain lines elsewhere."""

from __future__ import annotations

import sys

from tailrace.runs.v1 import events_pb2 as pb
from tailrace_cli.findings import printable

WORDS = {
    pb.STATUS_SUCCEEDED: "done",
    pb.STATUS_FAILED: "failed",
    pb.STATUS_PARTIAL_SUCCEEDED: "recovered",
    pb.STATUS_STOPPED: "stopped",
}


class Progress:
    def __init__(self) -> None:
        self._mid_line = False
        self._notes: list[str] = []
        self._depths: dict[str, int] = {}

    def write(self, text: str) -> None:
        if text:
            print(printable(text) if sys.stdout.isatty() else text, end="", flush=True)
            self._mid_line = not text.endswith("\n")

    def note(self, event: pb.Event) -> None:
        if event.HasField("node_finished"):
            self._notes.append(node_line(event.node_finished))
        elif event.HasField("agent_logged") and (line := self._log_line(event.agent_logged)):
            self._notes.append(line)
        elif event.HasField("run_finished"):
            self._notes.append(run_line(event.run_finished))
        # Both streams often end up in one log, so a note never breaks into a line of the text.
        if not self._mid_line:
            self._flush_notes()

    def close(self) -> None:
        if self._mid_line:
            self.write("\n")
        self._flush_notes()

    def _log_line(self, logged: pb.AgentLogged) -> str:
        """A branch of the tree is drawn when it starts, and a leaf when it ends."""
        depth = self._depths[logged.id] = self._depths.get(logged.parent_id, -1) + 1
        branch = f"{'│ ' * depth}├ {printable(logged.label)}"
        if logged.kind not in (pb.LOG_KIND_THOUGHT, pb.LOG_KIND_TOOL):
            return "" if logged.status or logged.update else f"{'':9} {branch}"
        if not logged.status:
            return ""
        tokens = logged.usage.prompt_tokens + logged.usage.completion_tokens
        facts = [
            f"{logged.elapsed.ToTimedelta().total_seconds():.3f} s",
            f"{tokens} tokens" if tokens else "",
            printable(logged.error),
        ]
        return f"{WORDS[logged.status]:9} {', '.join([branch, *filter(None, facts)])}"

    def _flush_notes(self) -> None:
        sys.stderr.writelines(f"{note}\n" for note in self._notes)
        self._notes.clear()


def open_progress() -> Progress:
    if not sys.stderr.isatty():
        return Progress()
    from tailrace_cli.terminal import LiveProgress

    return LiveProgress()


def node_line(finished: pb.NodeFinished) -> str:
    seconds = finished.outcome.elapsed.ToTimedelta().total_seconds()
    return f"{WORDS[finished.status]:9} {node_name(finished.execution)}, {seconds:.3f} s"


def node_name(execution: pb.Execution) -> str:
    return printable(f"{execution.node.title} ({execution.node.type})")


def run_line(finished: pb.RunFinished) -> str:
    tokens = finished.usage.prompt_tokens + finished.usage.completion_tokens
    seconds = finished.elapsed.ToTimedelta().total_seconds()
    return f"{WORDS[finished.status]:9} {finished.steps} steps, {tokens} tokens, {seconds:.3f} s"
