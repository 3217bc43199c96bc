"""What the routes of knowledge bases take and give. It is asked of the service that checks their arguments."""

from __future__ import annotations

from typing import Any

import msgspec
from async_lru import alru_cache

from tailrace.knowledge.v1 import service_pb2 as pb
from tailrace_gateway.openapi import JSON, Operation
from tailrace_gateway.records import Json

_MEDIA_TYPES = {"json": (JSON,), "file": ("*/*",), "": ()}
# The patterns are Python's, which JSON Schema's are not. A file comes in a form.
_LEFT_OUT = ("$defs", "title", "pattern", "file")
_FORM = {
    "properties": {
        "file": {"type": "string", "format": "binary"},
        "data": {"type": "string", "description": "As JSON, what the route for text takes."},
    }
}


class Signatures:
    def __init__(self, stub: Any) -> None:
        self._stub = stub
        self._all = alru_cache(self._ask)

    async def operation(self, number: pb.Operation.ValueType, status: int, is_form: bool) -> Operation:
        signature = (await self._all())[number]
        schema = msgspec.json.decode(signature.arguments_schema_json)
        operation = Operation(
            summary=pb.Operation.Name(number).removeprefix("OPERATION_").replace("_", " ").capitalize(),
            takes={"properties": {}} | _written_out(schema, schema.get("$defs", {})),
            status=status if signature.result else 204,
            gives_as=_MEDIA_TYPES[signature.result],
        )
        return operation._replace(takes=_FORM, takes_as="multipart/form-data") if is_form else operation

    async def _ask(self) -> dict[int, pb.Signature]:
        response = await self._stub.DescribeOperations(pb.DescribeOperationsRequest())
        return {signature.operation: signature for signature in response.signatures}


def _written_out(schema: Any, named: Json) -> Any:
    """Without references, as the same name means different things to different operations."""
    if isinstance(schema, list):
        return [_written_out(item, named) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _written_out(named[schema["$ref"].rpartition("/")[2]], named)
    return {name: _written_out(item, named) for name, item in schema.items() if name not in _LEFT_OUT}
