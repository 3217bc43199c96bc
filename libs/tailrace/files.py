"""A file as the value of a variable: a plain JSON object, in Dify's shape, that refers to the stored bytes."""

from __future__ import annotations

from typing import Any, TypeGuard

File = dict[str, Any]

MARK = "__dify__file__"
IDENTITY = {"dify_model_identity": MARK}
# What a selector or a condition calls a field, where the value has another name for it.
FIELD_ALIASES = {"name": "filename"}


def is_file(value: Any) -> TypeGuard[File]:
    """By its shape alone. Anyone can write that, so storage checks the owner on every read."""
    return isinstance(value, dict) and value.get("dify_model_identity") == MARK


def files_in(value: Any) -> list[File]:
    """Of a file, or of an array."""
    if isinstance(value, list):
        return list(filter(is_file, value))
    return [value] if is_file(value) else []
