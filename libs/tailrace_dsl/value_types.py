"""Dify's names for the types of values."""

from __future__ import annotations

import gc
import math
from typing import Any

import msgspec

MAX_DEPTH = 100

_ALIASES = {"integer": "number", "float": "number", "secret": "string", "bool": "boolean", "array[any]": "array"}
_NAMES = {str: "string", int: "number", float: "number", bool: "boolean", dict: "object", list: "array"}
_EMPTY = {"string": "", "number": 0, "boolean": False, "object": {}, "array": [], "file": None}


def type_of(value: Any) -> str:
    return _NAMES.get(type(value), "null")


def base_type(declared: str) -> str:
    """`array` for any array, and `number` for any number."""
    return _ALIASES.get(declared, declared).partition("[")[0]


def item_type(declared: str) -> str:
    return declared.partition("[")[2].rstrip("]") or "any"


def is_known(declared: str) -> bool:
    return base_type(declared) in _EMPTY


def empty_value(declared: str) -> Any:
    return _EMPTY.get(base_type(declared))


def fits(value: Any, declared: str) -> bool:
    base = base_type(declared)
    if base == "any":
        return True
    if type_of(value) != ("object" if base == "file" else base):
        return False
    return base != "array" or all(item is None or fits(item, item_type(declared)) for item in value)


def is_too_deep(value: Any) -> bool:
    """A value that only just decodes would overflow the stack of whatever writes it next."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = gc.get_referents(*level)  # The members of every container, at the speed of C.
        if not level:
            return False
    return True


def parse_number(text: str) -> int | float:
    """Raises ValueError."""
    try:
        return int(text)
    except ValueError:
        if math.isfinite(number := float(text)):
            return number
        raise


def constant(value: Any, declared: str) -> Any:
    """A constant as the editor saves it, often as text, in its declared type. Raises ValueError."""
    base = base_type(declared)
    if value is None or value == "":
        return empty_value(declared)
    try:
        if base == "string" and type_of(value) in ("number", "boolean"):
            value = msgspec.json.encode(value).decode()
        elif base == "number" and isinstance(value, str):
            value = parse_number(value)
        elif base != "string" and isinstance(value, str):
            value = msgspec.json.decode(value.lower() if base == "boolean" else value)
        if fits(value, declared):
            return value
    except (ValueError, RecursionError):
        pass
    raise ValueError(f"the value is not of the type {declared}")
