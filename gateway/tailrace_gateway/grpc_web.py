"""The calls that take an API key, as gRPC-Web on the HTTP port. Their messages pass through as they are."""

from __future__ import annotations

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc.status_pb2 import Status
from grpc.aio import AioRpcError, Channel
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tailrace import framing
from tailrace.audio.v1 import service_pb2 as audio_pb
from tailrace.conversations.v1 import messages_pb2 as messages_pb
from tailrace.conversations.v1 import service_pb2 as conversations_pb
from tailrace.forms.v1 import service_pb2 as forms_pb
from tailrace.profiles.v1 import service_pb2 as profiles_pb
from tailrace.runs.v1 import logs_pb2 as logs_pb
from tailrace.runs.v1 import service_pb2 as runs_pb
from tailrace.uploads.v1 import service_pb2 as uploads_pb
from tailrace_gateway.bodies import UNBUFFERED, refusal_of, token_of
from tailrace_gateway.openapi import Operation, described
from tailrace_rpc import tracing
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import Refusal, invalid

_PROTOS = runs_pb, forms_pb, uploads_pb, conversations_pb, messages_pb, logs_pb, profiles_pb, audio_pb
_FRAMES = Operation(
    takes={"type": "string", "format": "binary"}, takes_as=framing.CONTENT_TYPE, gives_as=(framing.CONTENT_TYPE,)
)


def grpc_web_routes(channel: Channel, request_bytes: int) -> list[Route]:
    return [
        described(
            Route(_path(method), partial(_serve, channel, method, request_bytes), methods=["POST"]),
            _FRAMES._replace(summary=f"Calls {method.name}, as gRPC-Web."),
        )
        for proto in _PROTOS
        for service in proto.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    ]


def _path(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


async def _serve(channel: Channel, method: MethodDescriptor, request_bytes: int, request: Request) -> Response:
    messages = _messages(request, method, request_bytes)
    try:
        metadata = (*bearer(token_of(request)), *tracing.headers().items())
        if method.client_streaming:
            reply = await _send_all(channel.stream_unary(_path(method))(metadata=metadata), messages)
            return Response(framing.frame(reply) + framing.trailers(Status()), media_type=framing.CONTENT_TYPE)
        if (message := await anext(messages, None)) is None or await anext(messages, None) is not None:
            raise invalid("The body must be one gRPC-Web message.", "bad_request")
    except (Refusal, AioRpcError) as error:
        return Response(_ending(error), media_type=framing.CONTENT_TYPE)
    stub: Any = channel.unary_stream(_path(method))
    call = partial(stub, message, metadata=metadata)
    return StreamingResponse(_responses(call), headers=UNBUFFERED, media_type=framing.CONTENT_TYPE)


async def _messages(request: Request, method: MethodDescriptor, most_bytes: int) -> AsyncIterator[bytes]:
    try:
        async for kind, payload in framing.frames_in(request.stream(), most_bytes):
            if kind != framing.MESSAGE:
                raise framing.FrameError("A message is compressed, or is not gRPC-Web")
            GetMessageClass(method.input_type).FromString(payload)  # gRPC takes a bad one for a fault of its own.
            yield payload
    except framing.FrameError as error:
        raise invalid(f"{error}.", "bad_request") from None
    except DecodeError:
        raise invalid(f"A message is not a {method.input_type.name}.", "bad_request") from None


async def _send_all(rpc: Any, messages: AsyncIterator[bytes]) -> bytes:
    """A body that breaks off cancels the call, so that no part of a file is stored as the whole."""
    try:
        async for message in messages:
            if not rpc.done():
                await rpc.write(message)
        await rpc.done_writing()
        return bytes(await rpc)
    finally:
        rpc.cancel()


async def _responses(call: partial[Any]) -> AsyncIterator[bytes]:
    rpc = call()
    try:
        async for message in rpc:
            yield framing.frame(message)
        yield framing.trailers(Status())
    except AioRpcError as error:
        yield _ending(error)
    finally:
        rpc.cancel()


def _ending(error: Refusal | AioRpcError) -> bytes:
    return framing.trailers(refusal_of(error).to_status())
