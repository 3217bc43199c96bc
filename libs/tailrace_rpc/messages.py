"""Protobuf messages as JSON."""

from __future__ import annotations

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message


def as_json(message: Message) -> dict[str, Any]:
    """With the field names of the proto, and empty fields too."""
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
