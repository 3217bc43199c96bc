"""The processes of one plugin. Each call has one to itself, so that it can take no other call down."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from tailrace_settings.schema import Plugins
from tailrace_tools.plugins.process import Process

# How long a call waits for another's process before it starts one. Most calls end sooner than a process starts.
_PATIENCE_SECONDS = 0.1
# The same, past `plugins.processes`. It is no hard limit, as those calls may hang, or be waiting for this one.
_CROWDED_PATIENCE_SECONDS = 3


class Pool:
    def __init__(self, start: Callable[[], Awaitable[Process]], settings: Plugins) -> None:
        self._start = start
        self._settings = settings
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._busy = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self._closed = False

    @asynccontextmanager
    async def process(self) -> AsyncIterator[Process]:
        """Raises ToolError."""
        process = await self._take()
        try:
            yield process
        finally:
            self._busy -= 1
            self._freed.set()
            if process.is_between_calls and not self._closed:
                loop = asyncio.get_running_loop()
                self._idle[process] = loop.call_later(self._settings.idle_seconds, self._end, process)
            else:
                process.kill()

    async def aclose(self) -> None:
        self._closed = True
        if ending := list(map(self._end, list(self._idle))):
            await asyncio.wait(ending, timeout=1)

    async def _take(self) -> Process:
        now = asyncio.get_running_loop().time
        deadline = now() + _PATIENCE_SECONDS
        async with self._queue:
            if self._busy >= self._settings.processes:
                deadline = now() + _CROWDED_PATIENCE_SECONDS
            if self._busy and not self._idle:
                self._freed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await self._freed.wait()
            process = self._newest_idle() or await self._start()
            self._busy += 1
            return process

    def _newest_idle(self) -> Process | None:
        for process in reversed(list(self._idle)):
            if process.is_running:
                self._idle.pop(process).cancel()
                return process
            self._end(process)
        return None

    def _end(self, process: Process) -> asyncio.Task[None]:
        self._idle.pop(process).cancel()
        return process.kill()
