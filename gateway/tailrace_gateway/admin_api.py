"""/admin/v1: each route is one call. Its path, query and body fill the request, and the response is its JSON."""

from __future__ import annotations

from typing import Any

import msgspec
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.admin.v1 import runs_pb2 as runs_pb
from tailrace.admin.v1 import service_pb2 as pb
from tailrace.runs.v1.service_pb2 import StopRunRequest
from tailrace_gateway.bodies import json_response, parse_json, read_body, token_of
from tailrace_gateway.engine import Engine
from tailrace_rpc.auth import bearer
from tailrace_rpc.messages import as_json
from tailrace_rpc.refusals import invalid

_objects = msgspec.json.Decoder(dict[str, Any])


def admin_routes(engine: Engine, request_bytes: int) -> list[Route]:
    def route(method: str, path: str, rpc: Any, request_type: type[Message], status: int = 200) -> Route:
        async def endpoint(request: Request) -> Response:
            metadata, wanted = bearer(token_of(request)), request_type()
            body = await read_body(request, request_bytes)
            if hasattr(wanted, "source"):  # The body is a file.
                wanted.source, body = body, b""
            fields = {**request.query_params, **(parse_json(body, _objects) if body else {}), **request.path_params}
            if "inputs" in fields:
                fields["inputs_json"] = msgspec.json.encode(fields.pop("inputs")).decode()
            try:
                ParseDict(fields, wanted)
            except ParseError as error:
                raise invalid(str(error).partition("\n")[0]) from None
            return json_response(as_json(await rpc(wanted, metadata=metadata)), status)

        return Route(f"/admin/v1{path}", endpoint, methods=[method])

    admin, runs = engine.admin, engine.run_admin
    return [
        route("POST", "/check", admin.CheckApp, pb.CheckAppRequest),
        route("POST", "/apps", admin.CreateApp, pb.CreateAppRequest, 201),
        route("GET", "/apps", admin.ListApps, pb.ListAppsRequest),
        route("GET", "/apps/{app_id}", admin.GetApp, pb.GetAppRequest),
        route("POST", "/apps/{app_id}/versions", admin.CreateVersion, pb.CreateVersionRequest, 201),
        route("POST", "/apps/{app_id}/keys", admin.CreateKey, pb.CreateKeyRequest, 201),
        route("GET", "/apps/{app_id}/keys", admin.ListKeys, pb.ListKeysRequest),
        route("DELETE", "/apps/{app_id}/keys/{key_id}", admin.RevokeKey, pb.RevokeKeyRequest),
        route("GET", "/runs", runs.ListRuns, runs_pb.ListRunsRequest),
        route("GET", "/runs/{run_id}", runs.DescribeRun, runs_pb.DescribeRunRequest),
        route("POST", "/runs/{run_id}/stop", engine.runs.StopRun, StopRunRequest),
        route("POST", "/runs/{run_id}/approve", runs.ApproveRun, runs_pb.ApproveRunRequest),
        route("POST", "/runs/{run_id}/retry", runs.RetryRun, runs_pb.RetryRunRequest, 201),
        route("POST", "/runs/{run_id}/fork", runs.ForkRun, runs_pb.ForkRunRequest, 201),
    ]
