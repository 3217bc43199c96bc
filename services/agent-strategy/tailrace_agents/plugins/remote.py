"""The agents' end of tool-execution's strategies."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from grpc.aio import AioRpcError, StreamStreamCall

from tailrace.executions import Values
from tailrace.strategies import Manifest, StrategyError
from tailrace.tools.v1 import strategies_pb2 as pb
from tailrace.tools.v1.strategies_pb2_grpc import StrategyServiceStub
from tailrace.usage import Usage
from tailrace_rpc.channels import Peer, is_cut_off

Stream = StreamStreamCall[pb.RunStrategyRequest, pb.RunStrategyResponse]


class CutOff(StrategyError):
    """tool-execution has gone, with the strategy's process. The agent can be run again from its record."""


class Plugins:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._stub = StrategyServiceStub(peer.channel)

    async def manifests(self, provider: str = "") -> list[Manifest]:
        """Raises StrategyError. Of one provider, or of all."""
        try:
            response = await self._peer.call(self._stub.ListStrategies, pb.ListStrategiesRequest(provider=provider))
        except AioRpcError as error:
            raise StrategyError(_failed(error)) from None
        return [msgspec.json.decode(manifest, type=Manifest) for manifest in response.manifests_json]

    @asynccontextmanager
    async def run(self, start: pb.StrategyStart) -> AsyncIterator[Stream]:
        """Raises StrategyError."""
        stream = self._stub.RunStrategy(metadata=self._peer.metadata())
        try:
            await write(stream, pb.RunStrategyRequest(start=start))
            yield stream
        except AioRpcError as error:
            if not is_cut_off(error):
                raise StrategyError(_failed(error)) from None
            await self.manifests()  # It answers once tool-execution is back, and no rerun is spent before that.
            raise CutOff(_failed(error)) from None
        finally:
            stream.cancel()

    async def serve(self, plugin: str, callback: pb.Callback) -> tuple[Values, Usage | None]:
        """The result of a step: `items`, or an `error`."""
        request = pb.ServeCallbackRequest(plugin=plugin, callback=callback)
        try:
            response = await self._peer.call(self._stub.ServeCallback, request)
        except AioRpcError as error:
            return {"error": _failed(error)}, None
        usage = msgspec.json.decode(response.usage_json or b"null", type=Usage | None)
        if response.HasField("failure"):
            return {"error": response.failure.message}, usage
        return {"items": msgspec.json.decode(response.items_json)}, usage


async def write(stream: Stream, request: pb.RunStrategyRequest) -> None:
    with suppress(asyncio.InvalidStateError, AioRpcError):  # The call is over, and reading it tells how.
        await stream.write(request)


def _failed(error: AioRpcError) -> str:
    return f"tool-execution failed: {error.details()}"
