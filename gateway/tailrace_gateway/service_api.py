"""/v1: Dify's Service API."""

from __future__ import annotations

import codecs
from contextlib import aclosing
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.runs.v1 import events_pb2 as events_pb
from tailrace.runs.v1.service_pb2 import FollowRunRequest, StartRunRequest
from tailrace_gateway.bodies import json_response, read_body, token_of
from tailrace_gateway.dialect import Dialect
from tailrace_gateway.engine import Engine
from tailrace_gateway.sse import EventStream
from tailrace_rpc.refusals import invalid


class _RunBody(Struct):
    inputs: Raw
    user: str | int | None = None
    query: str | None = None
    response_mode: Literal["streaming", "blocking"] | None = None
    conversation_id: str | None = None
    workflow_id: str | None = None
    files: list[Raw] | None = None


class _Answer(Struct):
    answer: str


_run_bodies = msgspec.json.Decoder(_RunBody)


class ServiceApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        self.routes = [
            Route("/v1/workflows/run", self.run_workflow, methods=["POST"]),
            Route("/v1/chat-messages", self.send_message, methods=["POST"]),
            Route("/v1/completion-messages", self.complete, methods=["POST"]),
            Route("/v1/workflow/{run_id}/events", self.follow_run),
        ]

    async def run_workflow(self, request: Request) -> Response:
        return await self._run(request, events_pb.APP_KIND_WORKFLOW)

    async def send_message(self, request: Request) -> Response:
        return await self._run(request, events_pb.APP_KIND_CHAT)

    async def complete(self, request: Request) -> Response:
        return await self._run(request, events_pb.APP_KIND_COMPLETION)

    async def follow_run(self, request: Request) -> Response:
        # A browser reconnects to the same URL, so its header is the newer of the two.
        after = request.headers.get("last-event-id") or request.query_params.get("after", "")
        wanted = FollowRunRequest(
            run_id=request.path_params["run_id"], user=request.query_params.get("user", ""), after=after
        )
        responses = self._engine.follow(token_of(request), wanted)
        return EventStream(await anext(responses), responses, with_ids=True)

    async def _run(self, request: Request, kind: events_pb.AppKind.ValueType) -> Response:
        api_key = token_of(request)
        wanted = _start_request(await read_body(request, self._request_bytes), kind)
        responses = self._engine.start(api_key, wanted)
        first = last = await anext(responses)
        if not wanted.result_only:
            return EventStream(first, responses)
        async with aclosing(responses):
            async for response in responses:
                last = response
        return _result(first.run, last.events[-1].run_finished)


def _start_request(raw: bytes, kind: events_pb.AppKind.ValueType) -> StartRunRequest:
    try:
        body = _run_bodies.decode(raw.removeprefix(codecs.BOM_UTF8))
        inputs, files = str(body.inputs, "utf-8"), msgspec.json.encode(body.files).decode() if body.files else ""
    except msgspec.ValidationError as error:
        raise invalid(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise invalid(f"The body is not JSON: {error}", "bad_request") from None
    return StartRunRequest(
        user="" if body.user is None else str(body.user),
        inputs_json=inputs,
        files_json=files,
        query=body.query or "",
        conversation_id=body.conversation_id or "",
        version_id=body.workflow_id or "",
        expected_kind=kind,
        result_only=body.response_mode != "streaming",
    )


def _result(run: events_pb.Run, finished: events_pb.RunFinished) -> Response:
    if run.kind == events_pb.APP_KIND_WORKFLOW:
        return json_response(Dialect(run).workflow_result(finished))
    if finished.status == events_pb.STATUS_FAILED:
        code, message = Dialect(run).failure(finished)
        raise invalid(message, code)
    answer = msgspec.json.decode(finished.outputs_json, type=_Answer).answer
    return json_response(Dialect(run).chat_result(finished, answer))
