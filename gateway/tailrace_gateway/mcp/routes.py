"""/v1/mcp."""

from __future__ import annotations

import asyncio
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from tailrace_gateway.answers import describe
from tailrace_gateway.bodies import token_of
from tailrace_gateway.engine import Engine
from tailrace_gateway.openapi import JSON, Operation, described


class _Call(Struct):
    """A message of JSON-RPC. The SDK checks it."""

    jsonrpc: Literal["2.0"]
    method: Annotated[str, Meta(examples=["initialize", "tools/list", "tools/call"])]
    id: str | int | UnsetType = UNSET
    params: dict[str, Any] = {}


_OPERATION = Operation(
    "Serves the app as an MCP tool, over streamable HTTP. The end user is `user` in the query.",
    _Call,
    gives_as=(JSON, "text/event-stream"),
    refuses=None,
)


class McpApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        self._tool: ModuleType | None = None
        self.routes = [described(Route("/v1/mcp", self, methods=["POST"]), _OPERATION)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        app = await describe(self._engine, api_key := token_of(request))
        self._tool = self._tool or await asyncio.to_thread(import_module, "tailrace_gateway.mcp.tool")
        tool = self._tool.AppTool(self._engine, api_key, request.query_params.get("user") or "mcp", app)
        await tool.serve(scope, receive, send, self._request_bytes)
