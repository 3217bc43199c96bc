"""/v1: the runs and forms of Dify's Service API."""

from __future__ import annotations

from contextlib import aclosing
from functools import partial
from typing import Literal

import msgspec
from grpc import StatusCode
from grpc.aio import AioRpcError
from msgspec import Raw, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.forms.v1.service_pb2 import GetFormRequest, SubmitFormRequest
from tailrace.runs.v1 import events_pb2 as events_pb
from tailrace.runs.v1.service_pb2 import FollowRunRequest, GetRunRequest, StartRunRequest, StopRunRequest
from tailrace_gateway.bodies import json_response, parse_json, read_body, token_of
from tailrace_gateway.dialect import Dialect
from tailrace_gateway.engine import Engine
from tailrace_gateway.records import form_definition
from tailrace_gateway.sse import EventStream
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import invalid


class _Body(Struct, kw_only=True):
    user: str | int | None = None

    @property
    def user_name(self) -> str:
        return "" if self.user is None else str(self.user)


class _RunBody(_Body):
    inputs: Raw
    query: str | None = None
    response_mode: Literal["streaming", "blocking"] | None = None
    conversation_id: str | None = None
    workflow_id: str | None = None
    files: list[Raw] | None = None


class _FormBody(_Body):
    action: str
    inputs: Raw = Raw(b"{}")


_bodies, _run_bodies, _form_bodies = (
    msgspec.json.Decoder(_Body),
    msgspec.json.Decoder(_RunBody),
    msgspec.json.Decoder(_FormBody),
)


class ServiceApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        self.routes = [
            Route("/v1/workflows/run", partial(self.run, events_pb.APP_KIND_WORKFLOW), methods=["POST"]),
            Route("/v1/chat-messages", partial(self.run, events_pb.APP_KIND_CHAT), methods=["POST"]),
            Route("/v1/completion-messages", partial(self.run, events_pb.APP_KIND_COMPLETION), methods=["POST"]),
            Route("/v1/workflows/run/{run_id}", self.get_run),
            Route("/v1/workflow/{run_id}/events", self.follow_run),
            Route("/v1/workflows/tasks/{run_id}/stop", self.stop_run, methods=["POST"]),
            Route("/v1/chat-messages/{run_id}/stop", self.stop_run, methods=["POST"]),
            Route("/v1/completion-messages/{run_id}/stop", self.stop_run, methods=["POST"]),
            Route("/v1/form/human_input/{token}", self.get_form),
            Route("/v1/form/human_input/{token}", self.submit_form, methods=["POST"]),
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
            version_id=body.workflow_id or "",
            idempotency_key=request.headers.get("idempotency-key", ""),
            expected_kind=kind,
            result_only=in_background or body.response_mode != "streaming",
        )
        responses = self._engine.start(api_key, wanted)
        first = last = await anext(responses)
        if not wanted.result_only:
            return EventStream(first, responses)
        async with aclosing(responses):
            if in_background:
                headers = {"Location": f"/v1/workflows/run/{first.run.id}", "Preference-Applied": "respond-async"}
                return json_response(Dialect(first.run).accepted(), 202, headers)
            async for response in responses:
                last = response if response.events else last
        return _result(first.run, last.events[-1])

    async def get_run(self, request: Request) -> Response:
        wanted = GetRunRequest(run_id=request.path_params["run_id"], user=request.query_params.get("user", ""))
        found = await self._engine.runs.GetRun(wanted, metadata=bearer(token_of(request)))
        return json_response(Dialect(found.run).detail(found.first, found.last))

    async def follow_run(self, request: Request) -> Response:
        wanted = FollowRunRequest(
            run_id=request.path_params["run_id"],
            user=request.query_params.get("user", ""),
            # A browser reconnects to the same URL, so its header is the newer of the two.
            after=request.headers.get("last-event-id") or request.query_params.get("after", ""),
            through_pauses=request.query_params.get("continue_on_pause", "").lower() == "true",
        )
        after, responses = wanted.after, self._engine.follow(token_of(request), wanted)
        return EventStream(await anext(responses), responses, after)

    async def stop_run(self, request: Request) -> Response:
        metadata, body = bearer(token_of(request)), parse_json(await read_body(request, self._request_bytes), _bodies)
        try:
            await self._engine.runs.StopRun(
                StopRunRequest(run_id=request.path_params["run_id"], user=body.user_name), metadata=metadata
            )
        except AioRpcError as error:
            if error.code() is not StatusCode.NOT_FOUND:  # To Dify's clients, that is no error.
                raise
        return json_response({"result": "success"})

    async def get_form(self, request: Request) -> Response:
        wanted = GetFormRequest(token=request.path_params["token"])
        form = (await self._engine.forms.GetForm(wanted, metadata=bearer(token_of(request)))).form
        return json_response(form_definition(form) | {"user_actions": Raw(form.actions_json)})

    async def submit_form(self, request: Request) -> Response:
        metadata, body = (
            bearer(token_of(request)),
            parse_json(await read_body(request, self._request_bytes), _form_bodies),
        )
        answer = SubmitFormRequest(
            token=request.path_params["token"],
            user=body.user_name,
            action=body.action,
            inputs_json=str(body.inputs, "utf-8"),
        )
        await self._engine.forms.SubmitForm(answer, metadata=metadata)
        return json_response({})


def _result(run: events_pb.Run, last: events_pb.Event) -> Response:
    if run.kind != events_pb.APP_KIND_WORKFLOW and last.run_finished.status == events_pb.STATUS_FAILED:
        code, message = Dialect(run).failure(last.run_finished)
        raise invalid(message, code)
    return json_response(Dialect(run).result(last))
