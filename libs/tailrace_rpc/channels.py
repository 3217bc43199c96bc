"""Connections from one service to another."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tailrace_rpc import tracing
from tailrace_rpc.auth import Metadata, bearer

Request = TypeVar("Request")
Response = TypeVar("Response")

SUITE = "tailrace"
_PATIENCE_SECONDS = 15

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    # A service that restarts is back within a second, which the default back-off would outwait.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]


def connect(address: str) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(address, options=_OPTIONS)


async def is_ready(channel: grpc.aio.Channel) -> bool:
    stub: Any = HealthStub(channel)
    try:
        response = await stub.Check(HealthCheckRequest(service=SUITE), timeout=2)
    except grpc.aio.AioRpcError:
        return False
    return bool(response.status == HealthCheckResponse.SERVING)


class Peer:
    """A service below this one."""

    def __init__(self, address: str, token: str) -> None:
        self.channel = connect(address)
        self._authorization = bearer(token)

    async def call(self, method: grpc.aio.UnaryUnaryMultiCallable[Request, Response], request: Request) -> Response:
        """Raises AioRpcError. If the service is down, or dies on the way, the call is made again for a while."""
        return await self.persist(lambda metadata: method(request, metadata=metadata))

    async def persist(self, attempt: Callable[[Metadata], Awaitable[Response]]) -> Response:
        """The same, for a call of any kind."""
        metadata = (*self._authorization, *tracing.headers().items())
        give_up_at = None
        while True:
            began = time.monotonic()
            try:
                return await attempt(metadata)
            except grpc.aio.AioRpcError as error:
                if give_up_at is None or time.monotonic() - began > _PATIENCE_SECONDS:
                    give_up_at = time.monotonic() + _PATIENCE_SECONDS
                if not _is_cut_off(error) or time.monotonic() > give_up_at:
                    raise
            await asyncio.sleep(0.05)


def _is_cut_off(error: grpc.aio.AioRpcError) -> bool:
    """A write that meets a closed stream ends its call with INTERNAL, whatever closed it."""
    if error.code() is grpc.StatusCode.INTERNAL:
        return error.details() == "Internal error from Core"
    return error.code() is grpc.StatusCode.UNAVAILABLE
