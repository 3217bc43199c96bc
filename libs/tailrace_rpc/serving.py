"""A gRPC server with health, reflection, tokens and refusals."""

from __future__ import annotations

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

from tailrace_rpc.auth import Context, require_token
from tailrace_rpc.channels import SUITE, Peer, is_ready
from tailrace_rpc.reflection import add_reflection
from tailrace_rpc.refusals import DETAILS_KEY, Refusal, internal

log = logging.getLogger(__name__)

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

    @property
    def service(self) -> ServiceDescriptor:
        (service,) = self.proto.services_by_name.values()
        return service


class _Health(health.aio.HealthServicer):
    """The empty name asks about this process. SUITE asks about the services below it as well."""

    def __init__(self, peers: Sequence[Peer]) -> None:
        super().__init__()
        self._peers = peers

    async def Check(self, request: HealthCheckRequest, context: Context) -> Any:
        if request.service != SUITE:
            return await super().Check(request, context)
        ready = all([await is_ready(peer.channel) for peer in self._peers])
        return HealthCheckResponse(status="SERVING" if ready else "NOT_SERVING")


@asynccontextmanager
async def serving(
    addresses: Sequence[str], endpoints: Sequence[Endpoint], request_bytes: int, peers: Sequence[Peer] = ()
) -> AsyncIterator[None]:
    # A message may hold several values, each up to the size of a request.
    receive_bytes = min(4 * request_bytes, 2**31 - 1)
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", receive_bytes), ("grpc.so_reuseport", 0)])
    for endpoint in endpoints:
        handlers = {method.name: _handler(endpoint, method) for method in endpoint.service.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(endpoint.service.full_name, handlers)])
    health_pb2_grpc.add_HealthServicer_to_server(_Health(peers), server)
    names = [endpoint.service.full_name for endpoint in endpoints]
    add_reflection(server, [*names, health.SERVICE_NAME])
    for address in addresses:
        try:
            server.add_insecure_port(address)
        except RuntimeError:
            raise StartError(f"Cannot listen on {address}. Is another program using it?") from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=0.1)


def _handler(endpoint: Endpoint, method: MethodDescriptor) -> Any:
    serve: Callable[[Any, Context], Awaitable[Any]] = getattr(endpoint.servicer, method.name)

    async def guarded(request: Any, context: Context) -> Any:
        try:
            if endpoint.token is not None:
                require_token(context, endpoint.token)
            return await serve(request, context)
        except Refusal as raised:
            refusal = raised
        except Exception as error:
            if context.done() or isinstance(error, grpc.aio.InternalError):
                return None  # The caller has gone, and the write to it failed.
            log.exception("%s failed", method.full_name)
            refusal = internal()
        status = refusal.to_status()
        return await context.abort(refusal.code, status.message, ((DETAILS_KEY, status.SerializeToString()),))

    return _HANDLERS[method.client_streaming, method.server_streaming](
        guarded,
        request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
        response_serializer=lambda response: response.SerializeToString(),
    )
