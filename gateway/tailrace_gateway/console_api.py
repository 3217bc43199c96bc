"""/admin/v1: what the console needs beside the other routes, from signing in to following a run."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Send

from tailrace.admin.v1 import console_pb2 as pb
from tailrace.admin.v1 import passes_pb2 as passes_pb
from tailrace.admin.v1.console_pb2_grpc import ConsoleServiceStub
from tailrace.admin.v1.passes_pb2_grpc import PassServiceStub
from tailrace.runs.v1.service_pb2 import FollowRunRequest, FollowRunResponse
from tailrace_gateway.admin_route import admin_route, unfolded
from tailrace_gateway.bodies import token_of
from tailrace_gateway.engine import Engine
from tailrace_gateway.openapi import Operation, described
from tailrace_gateway.sse import EventStream
from tailrace_rpc.messages import as_json
from tailrace_rpc.refusals import Refusal

_FOLLOWING = Operation("Follow run", gives=FollowRunResponse.DESCRIPTOR, gives_as=("text/event-stream",))


def console_routes(engine: Engine, request_bytes: int) -> list[Route]:
    route = partial(admin_route, request_bytes)
    console, passes = ConsoleServiceStub(engine.channel), PassServiceStub(engine.channel)
    return [
        route("POST", "/sessions", passes.CreateSession, passes_pb.CreateSessionRequest, 201),
        route("GET", "/palette", console.GetPalette, pb.GetPaletteRequest),
        route("POST", "/documents/read", console.ReadDocument, pb.ReadDocumentRequest),
        route("POST", "/documents/write", console.WriteDocument, pb.WriteDocumentRequest),
        route("POST", "/documents/check", console.CheckDocument, pb.CheckDocumentRequest),
        route("GET", "/apps/{app_id}/document", console.GetDocument, pb.GetDocumentRequest),
        route("POST", "/apps/{app_id}/document", console.SaveDocument, pb.SaveDocumentRequest, 201),
        route("POST", "/apps/{app_id}/runs", console.TryApp, pb.TryAppRequest, 201),
        route("POST", "/apps/{app_id}/files", console.UploadInput, pb.UploadInputRequest, 201),
        described(Route("/admin/v1/runs/{run_id}/events", partial(_follow, engine)), _FOLLOWING),
        route("POST", "/forms/{token}/share", passes.ShareForm, passes_pb.ShareFormRequest),
        route("GET", "/review", passes.GetReview, passes_pb.GetReviewRequest),
        route("POST", "/review", passes.SubmitReview, passes_pb.SubmitReviewRequest),
        route("POST", "/review/files", passes.UploadForReview, passes_pb.UploadForReviewRequest, 201),
    ]


async def _follow(engine: Engine, request: Request) -> Response:
    after = request.headers.get("last-event-id") or request.query_params.get("after") or "0"
    wanted = FollowRunRequest(run_id=request.path_params["run_id"], after=after, through_pauses=True)
    responses = engine.follow(token_of(request), wanted)
    return _NativeStream(await anext(responses), responses)


class _NativeStream(EventStream):
    """Each message is a FollowRunResponse as JSON, and its id is that of its last event."""

    async def _stream(self, send: Send) -> None:
        await send({"type": "http.response.body", "body": _message(self._first), "more_body": True})
        with suppress(Refusal):  # A client that has not seen the run finish asks again, and is told then.
            async for response in self._rest:
                body = await asyncio.to_thread(_message, response)  # A long run's past comes in large responses.
                await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body", "body": b""})


def _message(response: Any) -> bytes:
    id_line = f"id: {response.events[-1].id}\n" if response.events else ""
    return b"%sdata: %s\n\n" % (id_line.encode(), msgspec.json.encode(unfolded(as_json(response))))
