"""The log tree that a plugin's strategy writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tailrace.executions import Log, Values
from tailrace.usage import Usage


class _Entry(Struct):
    id: str
    label: str
    status: Literal["start", "success", "error"]
    parent_id: str | None = None
    error: str | None = None
    data: Values = {}


class Logs:
    def __init__(self, send: Callable[[Log], None]) -> None:
        self._send = send
        # A plugin's ids are random. These are the same in a replay, so that no entry is shown twice.
        self._ids: dict[str | None, str] = {}
        self._open: dict[str, Log] = {}

    @property
    def open(self) -> list[str]:
        return list(self._open)

    def add(self, entry_json: bytes) -> None:
        entry = msgspec.json.decode(entry_json, type=_Entry)
        id, parent_id = self._ids.setdefault(entry.id, f"log {len(self._ids)}"), self._ids.get(entry.parent_id, "")
        usage = earlier.usage if (earlier := self._open.pop(id, None)) else None
        self._send(log := Log(id, parent_id, entry.label, "other", entry.status, entry.error or "", entry.data, usage))
        if log.status == "start":
            self._open[id] = log

    def spend(self, ids: list[str], usage: Usage) -> None:
        for log in (self._open[id] for id in self._open.keys() & ids):
            log.usage = log.usage + usage if log.usage else usage

    def close(self) -> None:
        """Some strategies never finish their entries, which would otherwise be shown as cut short."""
        for log in reversed(self._open.values()):
            self._send(replace(log, status="success"))
