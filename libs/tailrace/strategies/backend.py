"""What stands behind a context: agent-strategy in a server, and a script in a test."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from tailrace.chat import Delta, Message, Reply
from tailrace.executions import Log, Values
from tailrace.usage import Usage

Perform = Callable[[], Awaitable[tuple[Any, Usage | None]]]


class Backend(Protocol):
    async def step(self, position: str, request: object, perform: Perform) -> Any:
        """The recorded result, or else a new one. Both are plain JSON."""

    async def ask(self, position: str, form: Values) -> Values:
        """A person's answer. If there is none yet, the run pauses, and this never returns."""

    async def chat(
        self,
        model: Values | None,
        messages: Sequence[Message],
        tools: Sequence[Values],
        stop: Sequence[str],
        listener: Callable[[list[Delta]], None],
    ) -> Reply: ...

    def log(self, entry: Log) -> None: ...

    def span(self, entry: Log) -> AbstractContextManager[object]: ...


@dataclass
class _Lane:
    task: object
    prefix: str
    calls: int = 0

    def next(self) -> str:
        self.calls += 1
        return f"{self.prefix}{self.calls}"


_lane: ContextVar[_Lane] = ContextVar("lane")


def begin_positions() -> None:
    """Call in the task that invokes the strategy."""
    _lane.set(_Lane(asyncio.current_task(), ""))


def next_position() -> str:
    """Names a call by where the strategy makes it. Each task counts its own, so finishing order does not matter."""
    lane, task = _lane.get(), asyncio.current_task()
    if lane.task is not task:
        lane = _Lane(task, f"{lane.next()}.")
        _lane.set(lane)
    return lane.next()
