"""Reads a run's events from any point: from its journal, then live, and from the journal again after falling behind."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial

from tailrace.events import RunFinished, RunPaused
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.running.live import Fenced
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.tap import Tap
from tailrace_rpc.refusals import not_found, unavailable


async def follow(
    runs: Runs, replay: Replay, cursor: Cursor, tap: Tap | None = None, through_pauses: bool = False
) -> AsyncGenerator[Page]:
    """Every event after the cursor, once, to the run's end or to a pause that still lasts when it is sent.

    A tap must have been on the run since the cursor.
    """
    sent_pause = False
    async with aclosing(_overlapping(runs, replay, tap)) as pages:
        async for page in pages:
            if page is None and sent_pause and not through_pauses:
                return
            if page and (unseen := page.after(cursor)).events:
                cursor, sent_pause = unseen.end, type(unseen.events[-1]) is RunPaused
                yield unseen
            if page and page.events and type(page.events[-1]) is RunFinished:
                return


async def _overlapping(runs: Runs, replay: Replay, tap: Tap | None) -> AsyncGenerator[Page | None]:
    """Pages that leave no gap, and may repeat. None says that there is nothing more just now."""
    run_id, watching = replay.header.id, False
    async with AsyncExitStack() as stack:
        stack.callback(lambda: tap.close() if tap else None)
        while True:
            if tap:
                async for page in tap.pages():
                    yield page
                    yield None
            if run_id not in runs.live and not watching:
                await stack.enter_async_context(runs.others.watching(run_id, partial(runs.stir, run_id)))
                watching = True
            # Tapping first leaves no gap: once the run has settled, the journal has all that the tap has not.
            live, arrival = runs.live.get(run_id), runs.arrival(run_id)
            tap = Tap(live.feed) if live else None
            if live:
                with suppress(Fenced):
                    await live.settled()
            async for page in _stored(runs, replay):
                yield page
            yield None
            if tap is None:
                await arrival.wait()


async def _stored(runs: Runs, replay: Replay) -> AsyncGenerator[Page]:
    """What is new in the journal. Raises Refusal if a reader would wait in vain for the run's end."""
    run_id, known = replay.header.id, replay.batches
    async for page in replay.catch_up():
        yield page
    if not replay.batches:
        raise unavailable("The run was not stored. Try again.")
    if replay.batches == known and run_id not in runs.live and not await runs.stores.runs.is_unfinished(run_id):
        async for page in replay.catch_up():  # If it has only just ended, its reader stops here.
            yield page
        raise not_found("The run has been deleted, or was failed because its journal cannot be read.")
