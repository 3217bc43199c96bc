"""RunService: the public way to start, follow and stop a run."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

from opentelemetry.trace import SpanKind

from tailrace.events import Event, FormRequested, RunPaused, RunResumed
from tailrace.runs.v1 import service_pb2 as pb
from tailrace_engine.api.callers import Callers
from tailrace_engine.api.encoding import RESULTS, Encoder, fill_usage, set_time
from tailrace_engine.api.requests import check_request
from tailrace_engine.catalog import Catalog
from tailrace_engine.core.fold import Cursor, Fold, Page
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.following import follow
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.starting import Starter
from tailrace_engine.running.tap import Tap
from tailrace_engine.store.schema import RUNNABLE
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of, token_of
from tailrace_rpc.refusals import invalid


class RunServicer:
    def __init__(self, catalog: Catalog, callers: Callers, runs: Runs, starter: Starter, commands: Commands) -> None:
        self._catalog = catalog
        self._callers = callers
        self._runs = runs
        self._starter = starter
        self._commands = commands

    async def StartRun(self, request: pb.StartRunRequest, context: Context) -> None:
        with tracing.span("StartRun", SpanKind.SERVER, parent=metadata_of(context)):
            version, taps = await self._catalog.authenticate(token_of(context), request.version_id), []
            header = await self._starter.start(
                version, check_request(request, version), lambda run: taps.append(Tap(run.feed))
            )
            replay = await self._runs.replay(header)
            encoder = Encoder(pb.StartRunResponse, header, replay.version.program, request.result_only)
            await _send(follow(self._runs, replay, Cursor(), taps[0] if taps else None), encoder, context)

    async def FollowRun(self, request: pb.FollowRunRequest, context: Context) -> None:
        replay = await self._runs.replay(await self._callers.run_of(context, request.run_id, request.user))
        encoder = Encoder(pb.FollowRunResponse, replay.header, replay.version.program, request.result_only)
        tap, last = None, None
        if request.after:
            cursor = _parse(request.after)
        elif request.snapshot and not await self._runs.stores.runs.is_finished(replay.header.id):
            await replay.skip_to_end()
            encoder.omits, replay, cursor = partial(_is_over, replay.fold), replay.anew(), Cursor()
        elif live := self._runs.live.get(replay.header.id):
            tap, cursor = Tap(live.feed), live.feed.released
        else:  # Of a run that is over, one who wants nothing of the past gets the last event.
            await replay.skip_to_end()
            (epoch, position), last = replay.fold.cursor, replay.fold.highlights.finished
            cursor = Cursor(epoch, position - bool(last))
        first = encoder.response()
        first.after = str(cursor)
        await context.write(first)
        if last:
            await context.write(next(encoder.responses(Page(cursor, [last]))))
        else:
            await _send(follow(self._runs, replay, cursor, tap, request.through_pauses), encoder, context)

    async def GetRun(self, request: pb.GetRunRequest, context: Context) -> pb.GetRunResponse:
        replay = await self._runs.replay(await self._callers.run_of(context, request.run_id, request.user or None))
        encoder = Encoder(pb.FollowRunResponse, replay.header, replay.version.program, result_only=True)
        response = pb.GetRunResponse(run=encoder.response().run)
        live = self._runs.live.get(replay.header.id)
        if live and live.state.status == "running" and (started := live.state.fold.highlights.started):
            # Clients poll, and each poll would replay a longer journal.
            replay, pages = live.state, [Page(Cursor(1, 0), [started])]
        else:
            pages = [page async for page in replay.catch_up() if any(type(one) in RESULTS for one in page.events)]
        for page in pages:
            for event in (event for encoded in encoder.responses(page) for event in encoded.events):
                (response.first if event.HasField("run_started") else response.last).CopyFrom(event)
        if replay.status in RUNNABLE:
            response.ClearField("last")
            response.progress.steps, usage, _ = replay.fold.scheduler.totals()
            fill_usage(usage, response.progress.usage)
            set_time(response.progress.elapsed, max(0, time.time() - replay.header.created_at))
        return response

    async def StopRun(self, request: pb.StopRunRequest, context: Context) -> pb.StopRunResponse:
        await self._commands.stop(await self._callers.run_of(context, request.run_id, request.user))
        return pb.StopRunResponse()


def _parse(after: str) -> Cursor:
    try:
        return Cursor.parse(after)
    except ValueError:
        raise invalid("after must be the id of an event, or 0.", field="after") from None


def _is_over(now: Fold, event: Event, cursor: Cursor) -> bool:
    """Whether an event is a pause or a form that is past. A client would stop at the one, and show the other."""
    if cursor > now.cursor:
        return False
    if isinstance(event, FormRequested):
        return event.form.token not in now.scheduler.forms
    return isinstance(event, RunPaused | RunResumed) and not (now.scheduler.paused and cursor == now.cursor)


async def _send(pages: AsyncGenerator[Page], encoder: Encoder[Any], context: Context) -> None:
    async with aclosing(pages):
        async for page in pages:
            for response in encoder.responses(page):
                await context.write(response)
