"""PluginService: the operator's way to plugins."""

from __future__ import annotations

from typing import Any

from tailrace.tools.v1.plugins_pb2 import InstallPluginRequest
from tailrace.tools.v1.plugins_pb2_grpc import PluginServiceStub
from tailrace_engine.api.forwarding import Forwarder
from tailrace_engine.tools import Tools
from tailrace_rpc.auth import Context


class PluginServicer(Forwarder):
    def __init__(self, tools: Tools) -> None:
        super().__init__(tools.peer, PluginServiceStub(tools.peer.channel))
        self._tools = tools

    async def InstallPlugin(self, request: InstallPluginRequest, context: Context) -> Any:
        try:
            return await self.forward("InstallPlugin", request)
        finally:
            self._tools.forget()
