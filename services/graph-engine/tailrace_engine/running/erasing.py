"""Deletes a conversation, whatever its turns are doing."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tailrace_engine.running.commands import Commands
from tailrace_engine.running.runs import Runs

_LOOK_AGAIN_SECONDS = 0.2


class Eraser:
    def __init__(self, runs: Runs, commands: Commands) -> None:
        self._runs = runs
        self._commands = commands
        self._store = runs.stores.erasure

    async def erase(self, conversation_id: str) -> None:
        async with self._turn(conversation_id):
            while await self._stop(conversation_id):  # A paused run has no turn, and would write when it ends.
                pass
            for derived_id in await self._store.derived(conversation_id):
                await self.erase(derived_id)
            await self._store.erase(conversation_id)

    @asynccontextmanager
    async def _turn(self, conversation_id: str) -> AsyncIterator[None]:
        """Each turn that is ahead in the queue is stopped as it starts. One that is behind finds no conversation."""
        acquiring = asyncio.ensure_future(self._runs.turns.acquire(conversation_id))
        try:
            while not acquiring.done():
                await self._stop(conversation_id)
                await asyncio.wait([acquiring], timeout=_LOOK_AGAIN_SECONDS)
            acquiring.result()  # It may have been refused.
            yield
        finally:
            if not acquiring.cancel():
                acquiring.result().release()

    async def _stop(self, conversation_id: str) -> bool:
        """Whether there was anything to stop."""
        unfinished = await self._store.unfinished(conversation_id)
        for header in unfinished:
            await self._commands.stop(header)
        return bool(unfinished)
