"""Gives runs of an earlier format their summaries, and their messages the details. A migration cannot replay them."""

from __future__ import annotations

import logging
from contextlib import suppress

from tailrace_engine.running.projection import Projection
from tailrace_engine.running.runs import Runs
from tailrace_rpc.refusals import Refusal

log = logging.getLogger(__name__)


async def backfill(runs: Runs) -> None:
    """What it does not get to is left for the next start."""
    logs, last = runs.stores.logs, ""
    with suppress(Refusal):
        while headers := await logs.lacking_summary(last):
            summaries, last = [], headers[-1].id
            for header in headers:
                try:
                    state = await runs.replay(header)
                    await state.skip_to_end()
                    projection = Projection(state, runs.stores, None)
                    details = projection.message()["details"] if header.conversation_id else None
                    summaries.append((header.id, projection.summary(), details))
                except Exception as error:
                    log.error("Run %s cannot be summed up for the log: %s", header.id, type(error).__name__)
            await logs.fill_in(summaries)
