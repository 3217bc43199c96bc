"""/admin/v1: each route is one call of AdminService. The path fills the request, and the response is its JSON."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.admin.v1 import service_pb2 as pb
from tailrace_gateway.bodies import json_response, read_body, token_of
from tailrace_gateway.engine import Engine
from tailrace_rpc.auth import bearer
from tailrace_rpc.messages import as_json


def admin_routes(engine: Engine, request_bytes: int) -> list[Route]:
    def route(method: str, path: str, rpc: Any, request_type: type[Message], status: int = 200) -> Route:
        async def endpoint(request: Request) -> Response:
            metadata, fields = bearer(token_of(request)), dict(request.path_params)
            if "source" in request_type.DESCRIPTOR.fields_by_name:
                fields["source"] = await read_body(request, request_bytes)
            return json_response(as_json(await rpc(request_type(**fields), metadata=metadata)), status)

        return Route(f"/admin/v1{path}", endpoint, methods=[method])

    admin = engine.admin
    return [
        route("POST", "/check", admin.CheckApp, pb.CheckAppRequest),
        route("POST", "/apps", admin.CreateApp, pb.CreateAppRequest, 201),
        route("GET", "/apps", admin.ListApps, pb.ListAppsRequest),
        route("GET", "/apps/{app_id}", admin.GetApp, pb.GetAppRequest),
        route("POST", "/apps/{app_id}/versions", admin.CreateVersion, pb.CreateVersionRequest, 201),
        route("POST", "/apps/{app_id}/keys", admin.CreateKey, pb.CreateKeyRequest, 201),
        route("GET", "/apps/{app_id}/keys", admin.ListKeys, pb.ListKeysRequest),
        route("DELETE", "/apps/{app_id}/keys/{key_id}", admin.RevokeKey, pb.RevokeKeyRequest),
    ]
