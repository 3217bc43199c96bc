"""What an agent has done so far. It starts afresh after a pause or a crash, and repeats none of this."""

from __future__ import annotations

import msgspec

from tailrace.executions import Log, Outcome
from tailrace_engine.core.entries import Note

_PROGRESS = {"start": 0, "update": 1, "success": 2, "error": 2}


class Diary:
    def __init__(self) -> None:
        self.start: bytes | None = None
        self.notes: list[Note] = []
        self.logs: dict[str, Log] = {}
        """The last state of each entry."""
        self.started_at: dict[str, float] = {}
        self.said: list[str] = []
        """The text that the answer gate has."""
        self.question: tuple[str, str] | None = None
        self.answers: dict[str, Outcome] = {}
        """By the tokens of their forms."""

    def is_news(self, log: Log) -> bool:
        return log.id not in self.logs or _PROGRESS[log.status] > _PROGRESS[self.logs[log.id].status]

    def open_logs(self) -> list[Log]:
        """Children first."""
        return [log for log in reversed(self.logs.values()) if log.status in ("start", "update")]

    def hear(self, token: str, answer: Outcome) -> None:
        assert self.question is not None
        self.answers[token] = answer
        self.notes.append(Note(*self.question, msgspec.json.encode(answer.outputs).decode()))
