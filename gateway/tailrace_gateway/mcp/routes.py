"""/v1/mcp."""

from __future__ import annotations

import asyncio
from importlib import import_module
from types import ModuleType

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from tailrace_gateway.answers import describe
from tailrace_gateway.bodies import token_of
from tailrace_gateway.engine import Engine


class McpApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        self._tool: ModuleType | None = None
        self.routes = [Route("/v1/mcp", self, methods=["POST"])]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        app = await describe(self._engine, api_key := token_of(request))
        self._tool = self._tool or await asyncio.to_thread(import_module, "tailrace_gateway.mcp.tool")
        tool = self._tool.AppTool(self._engine, api_key, request.query_params.get("user") or "mcp", app)
        await tool.serve(scope, receive, send, self._request_bytes)
