"""The gRPC face of knowledge bases."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, get_type_hints

import msgspec

from tailrace.knowledge.v1 import service_pb2 as pb
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import invalid

Operation = Callable[[Any], Awaitable[Any]]


class KnowledgeServicer:
    def __init__(self, *groups: object) -> None:
        names = {number: name.removeprefix("OPERATION_").lower() for name, number in pb.Operation.items()}
        self._operations: dict[int, Operation] = {
            number: getattr(group, name) for number, name in names.items() for group in groups if hasattr(group, name)
        }

    async def Operate(self, request: pb.OperateRequest, context: Context) -> pb.OperateResponse:
        if (operation := self._operations.get(request.operation)) is None:
            raise invalid("There is no such operation.")
        try:
            given = _without_nulls(msgspec.json.decode(request.arguments_json or "{}", type=dict[str, Any]))
            given["file"] = request.file if request.HasField("file") else None
            arguments = msgspec.convert(given, _arguments_of(operation), strict=False)
        except (ValueError, RecursionError) as error:
            raise invalid(str(error)) from None
        result = await operation(arguments)
        if isinstance(result, pb.File):
            return pb.OperateResponse(file=result)
        return pb.OperateResponse() if result is None else pb.OperateResponse(json=msgspec.json.encode(result).decode())

    async def DescribeOperations(
        self, request: pb.DescribeOperationsRequest, context: Context
    ) -> pb.DescribeOperationsResponse:
        response, results = pb.DescribeOperationsResponse(), {pb.File: "file", type(None): ""}
        for number, operation in self._operations.items():
            schema = msgspec.json.encode(msgspec.json.schema(_arguments_of(operation))).decode()
            result = results.get(get_type_hints(operation)["return"], "json")
            response.signatures.add(operation=number, arguments_schema_json=schema, result=result)
        return response


@cache
def _arguments_of(operation: Operation) -> Any:
    return get_type_hints(operation)["asked"]


def _without_nulls(value: Any) -> Any:
    """Clients send null for what they do not set."""
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
