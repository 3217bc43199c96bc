"""The engine's end of sandbox-runtime."""

from __future__ import annotations

import msgspec
from grpc.aio import AioRpcError

from tailrace.executions import Values
from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace.sandbox.v1.service_pb2_grpc import SandboxServiceStub
from tailrace_engine.core.behaviour import Need, NodeError
from tailrace_rpc.channels import Peer


class Sandbox:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._stub = SandboxServiceStub(peer.channel)
        self._available = False

    async def fix_for(self, need: Need) -> str:
        """Empty if the need is met."""
        if self._available:
            return ""
        try:
            description = await self._peer.call(self._stub.Describe, pb.DescribeRequest())
        except AioRpcError as error:
            return f"Start sandbox-runtime, and check TAILRACE_SANDBOX_ADDRESS. It answered {error.code().name}."
        self._available = not description.unavailable
        return description.unavailable

    async def render(self, template: str, variables: Values) -> str:
        request = pb.RenderTemplateRequest(template=template, variables_json=msgspec.json.encode(variables))
        try:
            response = await self._peer.call(self._stub.RenderTemplate, request)
        except AioRpcError as error:
            raise NodeError("SandboxError", f"sandbox-runtime failed: {error.details()}") from None
        if response.HasField("failure"):
            raise NodeError(response.failure.type, response.failure.message)
        return response.text
