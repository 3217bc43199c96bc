"""RunService: the public way to start and follow a run."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from opentelemetry.trace import SpanKind

from tailrace.runs.v1 import service_pb2 as pb
from tailrace_engine.api.encoding import Encoder
from tailrace_engine.api.requests import check_request
from tailrace_engine.catalog import Catalog
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.running.following import follow
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.tap import Tap
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of, token_of
from tailrace_rpc.refusals import invalid


class RunServicer:
    def __init__(self, catalog: Catalog, runs: Runs) -> None:
        self._catalog = catalog
        self._runs = runs

    async def StartRun(self, request: pb.StartRunRequest, context: Context) -> None:
        with tracing.span("StartRun", SpanKind.SERVER, parent=metadata_of(context)):
            version = await self._catalog.authenticate(token_of(context), request.version_id)
            checked = check_request(request, version.program)
            header, tap = await self._runs.start(version, checked, lambda header, feed: (header, Tap(feed)))
            encoder = Encoder(pb.StartRunResponse, header, version.program, request.result_only)
            await _send(follow(self._runs, Replay(header, version), Cursor(), tap), encoder, context)

    async def FollowRun(self, request: pb.FollowRunRequest, context: Context) -> None:
        version = await self._catalog.authenticate(token_of(context))
        try:
            cursor = Cursor.parse(request.after)
        except ValueError:
            raise invalid("after must be the id of an event, or 0.") from None
        replay = await self._runs.find(version, request.user, request.run_id)
        encoder = Encoder(pb.FollowRunResponse, replay.header, replay.version.program, request.result_only)
        await context.write(encoder.response())
        await _send(follow(self._runs, replay, cursor), encoder, context)


async def _send(pages: AsyncGenerator[Page], encoder: Encoder[Any], context: Context) -> None:
    async with aclosing(pages):
        async for page in pages:
            for response in encoder.responses(page):
                await context.write(response)
