"""JSON Schemas of Python types, and of protobuf messages as the admin API writes them."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import msgspec
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tailrace_gateway.records import Json

_PREFIX = "#/components/schemas/"
_SCALARS: dict[int, Json] = {
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer"},
    FieldDescriptor.CPPTYPE_INT64: {"type": ["string", "integer"], "format": "int64"},
    FieldDescriptor.CPPTYPE_UINT64: {"type": ["string", "integer"], "format": "uint64"},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_STRING: {"type": "string"},
}
_WELL_KNOWN = {"Timestamp": {"type": "string", "format": "date-time"}, "Duration": {"type": "string"}}


class Schemas:
    def __init__(self) -> None:
        self.named: Json = {}

    def of(self, shape: Any) -> Json:
        if shape is None or isinstance(shape, dict):
            return shape or {}
        if isinstance(shape, Descriptor):
            return self._message(shape)
        (schema,), named = msgspec.json.schema_components([shape], ref_template=_PREFIX + "{name}")
        self.named |= named
        return schema

    def without(self, shape: Any, names: Container[str]) -> Json:
        """Written out, less some of its fields."""
        apart = Schemas()
        schema = apart.of(shape)
        schema = apart.named.pop(schema["$ref"].removeprefix(_PREFIX)) if "$ref" in schema else schema
        self.named |= apart.named
        if "properties" not in schema:
            return schema
        return {
            "type": "object",
            "properties": {name: field for name, field in schema["properties"].items() if name not in names},
            "required": [name for name in schema.get("required", ()) if name not in names],
        }

    def _message(self, message: Descriptor) -> Json:
        if message.file.package == "google.protobuf":
            return _WELL_KNOWN.get(message.name, {})
        if message.full_name not in self.named:
            schema = self.named[message.full_name] = dict[str, Any](type="object")  # First, as it may hold itself.
            schema["properties"] = {field.name.removesuffix("_json"): self._field(field) for field in message.fields}
        return {"$ref": _PREFIX + message.full_name}

    def _field(self, field: Any) -> Json:
        if field.name.endswith("_json"):
            return {}
        if field.message_type and field.message_type.GetOptions().map_entry:
            return {"type": "object", "additionalProperties": self._field(field.message_type.fields_by_name["value"])}
        if field.message_type:
            one = self._message(field.message_type)
        elif field.enum_type:
            one = {"enum": list(field.enum_type.values_by_name)}
        else:
            is_bytes = field.type == FieldDescriptor.TYPE_BYTES
            one = _SCALARS[field.cpp_type] | ({"contentEncoding": "base64"} if is_bytes else {})
        return {"type": "array", "items": one} if field.is_repeated else one
