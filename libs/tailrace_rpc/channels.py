"""Connections from one service to another."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tailrace_rpc import logs, tracing
from tailrace_rpc.addresses import is_socket, places_in, resolve
from tailrace_rpc.auth import Metadata, bearer
from tailrace_rpc.balancing import Balanced
from tailrace_settings.schema import Tls

Request = TypeVar("Request")
Response = TypeVar("Response")

SUITE = "tailrace"
_PATIENCE_SECONDS = 15
_NO_TLS = Tls()

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    # A service that restarts is back within a second, which the default back-off would outwait.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]


def connect(address: str, tls: Tls = _NO_TLS, replica: str = "") -> grpc.aio.Channel:
    """To all the replicas at the address in turn, or to one of them. Raises SettingsError."""
    if is_socket(address):
        return grpc.aio.insecure_channel(address, options=_OPTIONS)
    return cast(grpc.aio.Channel, Balanced(address, tls, _OPTIONS, places_in(replica)[0] if replica else None))


async def is_ready(channel: grpc.aio.Channel) -> bool:
    stub: Any = HealthStub(channel)
    try:
        response = await stub.Check(HealthCheckRequest(service=SUITE), timeout=2)
    except grpc.aio.AioRpcError:
        return False
    return bool(response.status == HealthCheckResponse.SERVING)


class Peer:
    """A service below this one."""

    def __init__(self, address: str, token: str, tls: Tls = _NO_TLS) -> None:
        self.address = address
        self.channel = connect(address, tls)
        self.before_attempt: Callable[[], Awaitable[None]] | None = None
        """Holds a call back while it may no longer be wanted."""
        self._tls = tls
        self._authorization = bearer(token)

    async def replicas(self) -> list[str]:
        return [self.address] if is_socket(self.address) else list(map(str, await resolve(self.address)))

    def connect_to(self, replica: str) -> grpc.aio.Channel:
        """The caller closes it."""
        return connect(self.address, self._tls, replica)

    def metadata(self) -> Metadata:
        return (*self._authorization, *tracing.headers().items(), *logs.metadata())

    async def call(self, method: grpc.aio.UnaryUnaryMultiCallable[Request, Response], request: Request) -> Response:
        """Raises AioRpcError. If the service is down, or dies on the way, the call is made again for a while."""
        return await self.persist(lambda metadata: method(request, metadata=metadata))

    async def persist(self, attempt: Callable[[Metadata], Awaitable[Response]]) -> Response:
        """The same, for a call of any kind."""
        metadata, give_up_at = self.metadata(), None
        while True:
            if self.before_attempt:
                await self.before_attempt()
            began = time.monotonic()
            try:
                return await attempt(metadata)
            except grpc.aio.AioRpcError as error:
                if give_up_at is None or time.monotonic() - began > _PATIENCE_SECONDS:
                    give_up_at = time.monotonic() + _PATIENCE_SECONDS
                if not is_cut_off(error) or time.monotonic() > give_up_at:
                    raise
            await asyncio.sleep(0.05)


def is_cut_off(error: grpc.aio.AioRpcError) -> bool:
    """A write that meets a closed stream ends its call with INTERNAL, whatever closed it."""
    if error.code() is grpc.StatusCode.INTERNAL:
        return error.details() == "Internal error from Core"
    return error.code() is grpc.StatusCode.UNAVAILABLE
