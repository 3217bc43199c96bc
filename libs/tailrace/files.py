"""A file as the value of a variable: a plain JSON object, in Dify's shape, that refers to the stored bytes."""

from __future__ import annotations

from typing import Any, TypeGuard

File = dict[str, Any]

IDENTITY = {"dify_model_identity": "__dify__file__"}
# What a selector or a condition calls a field, where the value has another name for it.
FIELD_ALIASES = {"name": "filename"}


def is_file(value: Any) -> TypeGuard[File]:
    """By its shape alone. Anyone can write that, so storage checks the owner on every read."""
    return isinstance(value, dict) and value.get("dify_model_identity") == "__dify__file__"


def files_in(value: Any) -> list[File]:
    """Of a file, or of an array."""
    return [item for item in (value if isinstance(value, list) else [value]) if is_file(item)]
