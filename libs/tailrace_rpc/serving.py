"""A gRPC server with health, reflection, TLS, tokens and refusals."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import FileDescriptor, MethodDescriptor, ServiceDescriptor
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from tailrace_rpc import logs
from tailrace_rpc.addresses import is_socket, own_place
from tailrace_rpc.auth import Context, metadata_of, require_token
from tailrace_rpc.balancing import KEEPALIVE, Options
from tailrace_rpc.channels import SUITE, Peer, is_ready
from tailrace_rpc.reflection import add_reflection
from tailrace_rpc.refusals import DETAILS_KEY, Refusal, internal
from tailrace_rpc.tls import Certificates, certificates_for
from tailrace_settings import Settings

log = logging.getLogger(__name__)

# How long callers get to hear that a replica has withdrawn. A call that met its shutdown would be cancelled.
_NOTICE_SECONDS = 0.5

_HANDLERS: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


class StartError(Exception):
    """A service cannot start, for a reason that the operator can fix."""


@dataclass(frozen=True)
class Endpoint:
    """`servicer` has a coroutine method for each RPC. Streaming ones send with `context.write`."""

    proto: FileDescriptor
    servicer: object
    token: str | None
    """What every call must present. None leaves the check to the servicer."""
    internal: bool = False
    """It is for other services, and is left off the public port."""

    @property
    def service(self) -> ServiceDescriptor:
        (service,) = self.proto.services_by_name.values()
        return service


class _Health(health.aio.HealthServicer):
    """The empty name asks about this process. SUITE asks about the services below it as well."""

    def __init__(self, peers: Sequence[Peer]) -> None:
        super().__init__()
        self._peers = peers
        self.withdrawn = False

    async def Check(self, request: HealthCheckRequest, context: Context) -> Any:
        if request.service != SUITE:
            return await super().Check(request, context)
        ready = not self.withdrawn and all([await is_ready(peer.channel) for peer in self._peers])
        return HealthCheckResponse(status="SERVING" if ready else "NOT_SERVING")


class Server:
    def __init__(self, settings: Settings, peers: Sequence[Peer], notice_seconds: float) -> None:
        self._settings = settings
        self._health = _Health(peers)
        self._notice_seconds = notice_seconds
        self._servers: list[grpc.aio.Server] = []

    async def withdraw(self) -> None:
        """Reports NOT_SERVING, on which callers turn to other replicas. Calls in flight go on."""
        self._health.withdrawn = True
        await self._health.enter_graceful_shutdown()
        await asyncio.sleep(self._notice_seconds)

    async def drain(self) -> None:
        """Withdraws, takes no new calls, and gives those in flight `drain_seconds` to end."""
        await self.withdraw()
        await self._stop(self._settings.drain_seconds)

    async def _open(
        self, address: str, endpoints: Sequence[Endpoint], credentials: grpc.ServerCredentials | None, options: Options
    ) -> None:
        # A message may hold several values, each up to the size of a request or of a variable.
        limits = self._settings.limits
        receive_bytes = min(4 * max(limits.request_bytes, limits.value_bytes), 2**31 - 1)
        server = grpc.aio.server(
            options=[("grpc.max_receive_message_length", receive_bytes), ("grpc.so_reuseport", 0), *options]
        )
        names = [endpoint.service.full_name for endpoint in endpoints]
        for name, endpoint in zip(names, endpoints, strict=True):
            handlers = {method.name: _handler(endpoint, method) for method in endpoint.service.methods}
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        add_reflection(server, [*names, health.SERVICE_NAME])
        listen(server, address, credentials)
        await server.start()
        self._servers.append(server)

    async def _stop(self, grace: float) -> None:
        await asyncio.gather(*(server.stop(grace) for server in self._servers))


@asynccontextmanager
async def serving(
    address: str,
    endpoints: Sequence[Endpoint],
    settings: Settings,
    peers: Sequence[Peer] = (),
    public_port: int | None = None,
) -> AsyncIterator[Server]:
    """Leaving it cuts off the calls in flight, so drain first. Raises StartError and SettingsError.

    The public port is for users' clients: it asks for no certificate, and has no internal endpoint.
    """
    server = Server(settings, peers, 0 if is_socket(address) else min(_NOTICE_SECONDS, settings.drain_seconds))
    try:
        if is_socket(address):
            await server._open(address, endpoints, None, ())
        else:
            place = own_place(address, settings.host)
            certificates = certificates_for([place], settings.tls)
            credentials = certificates.for_server(mutual=True) if certificates else None
            await server._open(str(place), endpoints, credentials, KEEPALIVE)
        if public_port:
            public = [endpoint for endpoint in endpoints if not endpoint.internal]
            credentials = Certificates(settings.tls).for_server(mutual=False) if settings.tls.certificate else None
            await server._open(settings.with_port(public_port), public, credentials, ())
        yield server
    finally:
        await server._stop(0.1)


def listen(server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials | None) -> None:
    try:
        if credentials:
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise StartError(f"Cannot listen on {address}. Is another program using it?") from None


def _handler(endpoint: Endpoint, method: MethodDescriptor) -> Any:
    serve: Callable[[Any, Context], Awaitable[Any]] = getattr(endpoint.servicer, method.name)

    async def guarded(request: Any, context: Context) -> Any:
        try:
            if endpoint.token is not None:
                require_token(context, endpoint.token)
                if logs.as_json:
                    logs.adopt(metadata_of(context))
            log.debug("Serving %s", method.name)
            return await serve(request, context)
        except Refusal as raised:
            refusal = raised
        except Exception as error:
            if context.done() or (isinstance(error, grpc.aio.BaseError) and type(error) is not grpc.aio.UsageError):
                return None  # The caller has gone or the server has stopped, and so a read or a write failed.
            log.exception("%s failed", method.full_name)
            refusal = internal()
        status = refusal.to_status()
        return await context.abort(refusal.code, status.message, ((DETAILS_KEY, status.SerializeToString()),))

    return _HANDLERS[method.client_streaming, method.server_streaming](
        guarded,
        request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
        response_serializer=lambda response: response.SerializeToString(),
    )
