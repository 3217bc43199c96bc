"""Server reflection, under both of its names."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from grpc_reflection.v1alpha import reflection, reflection_pb2

_NAMES = "grpc.reflection.v1.ServerReflection", reflection.SERVICE_NAME


class _Servicer(reflection.aio.ReflectionServicer):
    async def ServerReflectionInfo(self, request_iterator: Any, unused_context: Any) -> Any:
        responses: Any = super().ServerReflectionInfo(request_iterator, unused_context)
        async for response in responses:
            if files := response.file_descriptor_response.file_descriptor_proto:
                files[:] = map(_with_json_names, files[:])
            yield response

    def _file_containing_symbol(self, request: Any, fully_qualified_name: str) -> Any:
        """The library finds a service by its name, and not a method."""
        with suppress(KeyError):
            method = descriptor_pool.Default().FindMethodByName(fully_qualified_name)
            fully_qualified_name = method.containing_service.full_name
        return super()._file_containing_symbol(request, fully_qualified_name)  # type: ignore[misc]


def add_reflection(server: grpc.aio.Server, services: Iterable[str]) -> None:
    """The library knows only v1alpha. Version 1 has the same messages, and some clients ask for nothing else."""
    _describe_v1()
    servicer: Any = _Servicer([*services, *_NAMES])
    handler = grpc.stream_stream_rpc_method_handler(
        servicer.ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": handler}) for name in _NAMES]
    )


def _with_json_names(serialized: bytes) -> bytes:
    """Python's stubs leave them out, and grpcurl would then spell fields otherwise than it does from the protos."""

    def name(messages: Iterable[DescriptorProto], described: Mapping[str, Any]) -> None:
        for message in messages:
            for field in message.field:
                field.json_name = described[message.name].fields_by_name[field.name].json_name
            name(message.nested_type, described[message.name].nested_types_by_name)

    file = FileDescriptorProto.FromString(serialized)
    name(file.message_type, descriptor_pool.Default().FindFileByName(file.name).message_types_by_name)
    return file.SerializeToString()


@functools.cache
def _describe_v1() -> None:
    """Clients ask for the descriptor of every service that is listed."""
    alpha = text_format.MessageToString(FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb))
    file = text_format.Parse(alpha.replace("v1alpha", "v1"), FileDescriptorProto())
    file.ClearField("options")  # They call it deprecated.
    descriptor_pool.Default().Add(file)
