"""RunService: the public way to start, follow and stop a run."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from opentelemetry.trace import SpanKind

from tailrace.runs.v1 import service_pb2 as pb
from tailrace_engine.api.callers import Callers
from tailrace_engine.api.encoding import Encoder
from tailrace_engine.api.requests import check_request
from tailrace_engine.catalog import Catalog
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.following import follow, present
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.starting import Starter
from tailrace_engine.running.tap import Tap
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
        try:
            replay, cursor = (
                (replay, Cursor.parse(request.after)) if request.after else await present(self._runs, replay)
            )
        except ValueError:
            raise invalid("after must be the id of an event, or 0.", field="after") from None
        encoder = Encoder(pb.FollowRunResponse, replay.header, replay.version.program, request.result_only)
        first = encoder.response()
        first.after = str(cursor)
        await context.write(first)
        await _send(follow(self._runs, replay, cursor, through_pauses=request.through_pauses), encoder, context)

    async def GetRun(self, request: pb.GetRunRequest, context: Context) -> pb.GetRunResponse:
        replay = await self._runs.replay(await self._callers.run_of(context, request.run_id, request.user or None))
        encoder = Encoder(pb.FollowRunResponse, replay.header, replay.version.program, result_only=True)
        response = pb.GetRunResponse(run=encoder.response().run)
        async for page in replay.catch_up():
            for event in (event for encoded in encoder.responses(page) for event in encoded.events):
                (response.first if event.HasField("run_started") else response.last).CopyFrom(event)
        if replay.status in ("running", "queued"):
            response.ClearField("last")
        return response

    async def StopRun(self, request: pb.StopRunRequest, context: Context) -> pb.StopRunResponse:
        await self._commands.stop(await self._callers.run_of(context, request.run_id, request.user))
        return pb.StopRunResponse()


async def _send(pages: AsyncGenerator[Page], encoder: Encoder[Any], context: Context) -> None:
    async with aclosing(pages):
        async for page in pages:
            for response in encoder.responses(page):
                await context.write(response)
