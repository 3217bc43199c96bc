"""A port that serves grpc.health.v1 and nothing else, for probes that can send neither a token nor TLS."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from tailrace_rpc.serving import listen


class Probes:
    """Both are answered by the event loop, so a stuck one fails them. Neither depends on another service."""

    def __init__(self) -> None:
        self._health = health.aio.HealthServicer()

    async def set_ready(self, ready: bool) -> None:
        for name in "readiness", "":
            await self._health.set(name, HealthCheckResponse.SERVING if ready else HealthCheckResponse.NOT_SERVING)

    @asynccontextmanager
    async def served_on(self, address: str) -> AsyncIterator[None]:
        await self._health.set("liveness", HealthCheckResponse.SERVING)
        await self.set_ready(False)
        server = grpc.aio.server(options=[("grpc.max_receive_message_length", 1024), ("grpc.so_reuseport", 0)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        listen(server, address, None)
        await server.start()
        try:
            yield
        finally:
            await server.stop(grace=None)
