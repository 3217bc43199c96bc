"""Passes calls on to tool-execution, which no client can reach."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from grpc.aio import AioRpcError

from tailrace_rpc.auth import Context
from tailrace_rpc.channels import Peer
from tailrace_rpc.refusals import Refusal


class Forwarder:
    """A servicer with each unary method of a stub. A subclass defines those that need more."""

    def __init__(self, peer: Peer, stub: object) -> None:
        self._peer = peer
        self._stub = stub

    def __getattr__(self, method: str) -> Callable[[Any, Context], Awaitable[Any]]:
        return partial(self._serve, method)

    async def admit(self, context: Context) -> None:
        """Raises Refusal. For an endpoint that has no token of its own."""

    async def forward(self, method: str, request: Any) -> Any:
        try:
            return await self._peer.call(getattr(self._stub, method), request)
        except AioRpcError as error:
            raise Refusal.from_error(error) from None

    async def _serve(self, method: str, request: Any, context: Context) -> Any:
        await self.admit(context)
        return await self.forward(method, request)
