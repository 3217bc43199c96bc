"""A service below the engine, with its failures told as a node's."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, TypeVar

from grpc.aio import AioRpcError, UnaryUnaryMultiCallable

from tailrace_engine.core.behaviour import NodeError
from tailrace_rpc.channels import Peer, Request


class _MayFail(Protocol):
    @property
    def failure(self) -> Any: ...

    def HasField(self, name: Any, /) -> bool: ...


Response = TypeVar("Response", bound=_MayFail)


class Remote(NamedTuple):
    peer: Peer
    name: str
    address_variable: str
    error_type: str

    async def call(self, method: UnaryUnaryMultiCallable[Request, Response], request: Request) -> Response:
        """Raises NodeError."""
        try:
            response = await self.peer.call(method, request)
        except AioRpcError as error:
            raise self.failed(error) from None
        if response.HasField("failure"):
            raise NodeError(response.failure.type, response.failure.message)
        return response

    def failed(self, error: AioRpcError) -> NodeError:
        return NodeError(self.error_type, f"{self.name} failed: {error.details()}")

    def fix_for(self, error: AioRpcError) -> str:
        return f"Start {self.name}, and check {self.address_variable}. It answered {error.code().name}."
