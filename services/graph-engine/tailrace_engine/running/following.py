"""Reads a run's events from any point: from its journal, then live, and from the journal again after falling behind."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tailrace.events import RunFinished
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.tap import Tap
from tailrace_rpc.refusals import unavailable


async def follow(runs: Runs, replay: Replay, cursor: Cursor, tap: Tap | None = None) -> AsyncGenerator[Page]:
    """Every event after the cursor, once, to the run's end. Pass a tap that has been on the run since the cursor."""
    async with aclosing(_overlapping(runs, replay, tap)) as pages:
        async for page in pages:
            if (unseen := page.after(cursor)).events:
                cursor = unseen.end
                yield unseen
            if page.events and type(page.events[-1]) is RunFinished:
                return


async def _overlapping(runs: Runs, replay: Replay, tap: Tap | None) -> AsyncGenerator[Page]:
    try:
        while True:
            if tap:
                async for page in tap.pages():
                    yield page
            # Tapping first leaves no gap: once the run has settled, the journal has all that the tap has not.
            live = runs.live(replay.header.id)
            tap = Tap(live.feed) if live else None
            if live:
                await live.settled()
            async for page in runs.catch_up(replay):
                yield page
            if tap is None:
                raise unavailable("The run was interrupted. It goes on at the engine's next start.")
    finally:
        if tap:
            tap.close()
