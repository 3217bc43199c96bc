"""/v1: the runs of Dify's Service API."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import msgspec
from grpc import StatusCode
from grpc.aio import AioRpcError
from msgspec import Raw
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.runs.v1 import events_pb2 as events_pb
from tailrace.runs.v1.service_pb2 import FollowRunRequest, GetRunRequest, StartRunRequest, StopRunRequest
from tailrace_gateway.answers import last_event
from tailrace_gateway.bodies import json_response, parse_json, read_body, token_of
from tailrace_gateway.dialect import Dialect
from tailrace_gateway.engine import Engine
from tailrace_gateway.openapi import JSON, Operation, described
from tailrace_gateway.sse import EventStream
from tailrace_gateway.typed_route import Done, FromUser, converted, query_of
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import invalid


class _RunBody(FromUser):
    inputs: Raw
    query: str | None = None
    response_mode: Literal["streaming", "blocking"] | None = None
    conversation_id: str | None = None
    workflow_id: str | None = None
    files: list[Raw] | None = None
    auto_generate_name: bool | None = True


class _Following(FromUser):
    after: str = ""
    continue_on_pause: bool = False
    include_state_snapshot: bool = False


_bodies, _run_bodies = msgspec.json.Decoder(FromUser), msgspec.json.Decoder(_RunBody)
_SSE = "text/event-stream"


class ServiceApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        workflow = partial(self.run, events_pb.APP_KIND_WORKFLOW)
        chat = partial(self.run, events_pb.APP_KIND_CHAT)
        completion = partial(self.run, events_pb.APP_KIND_COMPLETION)
        run, stop = partial(Operation, takes=_RunBody, gives_as=(JSON, _SSE)), Operation(takes=FromUser, gives=Done)
        self.routes = [
            _route("POST", "/workflows/run", workflow, run("Runs a workflow.")),
            _route("POST", "/chat-messages", chat, run("Sends a message to a chat.")),
            _route("POST", "/completion-messages", completion, run("Runs a completion app.")),
            _route("POST", "/workflows/{workflow_id}/run", workflow, run("Runs a version of a workflow.")),
            _route("GET", "/workflows/run/{run_id}", self.get_run, Operation(takes=FromUser)),
            _route("GET", "/workflow/{run_id}/events", self.follow_run, Operation(takes=_Following, gives_as=(_SSE,))),
            _route("POST", "/workflows/tasks/{run_id}/stop", self.stop_run, stop),
            _route("POST", "/chat-messages/{run_id}/stop", self.stop_run, stop),
            _route("POST", "/completion-messages/{run_id}/stop", self.stop_run, stop),
        ]

    async def run(self, kind: events_pb.AppKind.ValueType, request: Request) -> Response:
        api_key, body = token_of(request), parse_json(await read_body(request, self._request_bytes), _run_bodies)
        in_background = "respond-async" in request.headers.get("prefer", "").lower()
        wanted = StartRunRequest(
            user=body.user_name,
            inputs_json=str(body.inputs, "utf-8"),
            files_json=msgspec.json.encode(body.files).decode() if body.files else "",
            query=body.query or "",
            conversation_id=body.conversation_id or "",
            version_id=_version(request.path_params.get("workflow_id") or body.workflow_id),
            auto_generate_name=body.auto_generate_name is not False,
            idempotency_key=request.headers.get("idempotency-key", ""),
            expected_kind=kind,
            result_only=in_background or body.response_mode != "streaming",
        )
        responses = self._engine.start(api_key, wanted)
        first = await anext(responses)
        if not wanted.result_only:
            return EventStream(first, responses)
        if not in_background:
            return _result(first.run, await last_event(first.events, responses))
        await responses.aclose()
        headers = {"Location": f"/v1/workflows/run/{first.run.id}", "Preference-Applied": "respond-async"}
        return json_response(Dialect(first.run).accepted(), 202, headers)

    async def get_run(self, request: Request) -> Response:
        """Says how a run stands."""
        wanted = GetRunRequest(run_id=request.path_params["run_id"], user=request.query_params.get("user", ""))
        found = await self._engine.runs.GetRun(wanted, metadata=bearer(token_of(request)))
        return json_response(Dialect(found.run).detail(found))

    async def follow_run(self, request: Request) -> Response:
        """Streams a run's events, from the present or after a given one."""
        asked = converted(query_of(request), _Following)
        wanted = FollowRunRequest(
            run_id=request.path_params["run_id"],
            user=asked.user_name,
            # A browser reconnects to the same URL, so its header is the newer of the two.
            after=request.headers.get("last-event-id") or asked.after,
            through_pauses=asked.continue_on_pause,
            snapshot=asked.include_state_snapshot,
        )
        after, responses = wanted.after, self._engine.follow(token_of(request), wanted)
        return EventStream(await anext(responses), responses, after)

    async def stop_run(self, request: Request) -> Response:
        """Stops a run."""
        metadata, body = bearer(token_of(request)), parse_json(await read_body(request, self._request_bytes), _bodies)
        try:
            await self._engine.runs.StopRun(
                StopRunRequest(run_id=request.path_params["run_id"], user=body.user_name), metadata=metadata
            )
        except AioRpcError as error:
            if error.code() is not StatusCode.NOT_FOUND:  # To Dify's clients, that is no error.
                raise
        return json_response(Done())


def _route(method: str, path: str, endpoint: Callable[..., Any], operation: Operation) -> Route:
    return described(Route(f"/v1{path}", endpoint, methods=[method]), operation)


def _version(workflow_id: str | None) -> str:
    try:
        return str(uuid.UUID(workflow_id)) if workflow_id else ""
    except ValueError:
        raise invalid("workflow_id must be a UUID.", "bad_request") from None


def _result(run: events_pb.Run, last: events_pb.Event) -> Response:
    if run.kind != events_pb.APP_KIND_WORKFLOW and last.run_finished.status == events_pb.STATUS_FAILED:
        code, message = Dialect(run).failure(last.run_finished)
        raise invalid(message, code)
    return json_response(Dialect(run).result(last))
