"""Holds what a code node returned to the outputs that it declares."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator

from tailrace.executions import Values
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.value_types import base_type, item_type, type_of
from tailrace_engine.core.behaviour import NodeError

_KINDS: dict[str, set[type]] = {
    "string": {str},
    "number": {int, float},
    "boolean": {bool},
    "object": {dict},
    "array": {list},
}
_MOST_NAMED = 10


class Output(Shape):
    type: str = "any"
    children: Declared = {}


# With nothing declared, the editor may save an empty list.
Declared = Annotated[dict[Text, Output], BeforeValidator(lambda declared: declared or {})]


def conforming(values: Values, declared: Declared, prefix: str = "") -> Values:
    """Raises NodeError."""
    if missing := [prefix + name for name in declared if name not in values]:
        raise NodeError("InvalidOutput", f"The code did not return the output {', '.join(missing)}.")
    if len(values) > len(declared):
        extra = [prefix + name for name in values if name not in declared][:_MOST_NAMED]
        raise NodeError("InvalidOutput", f"The code returned {', '.join(extra)}, which the node does not declare.")
    return {
        name: _value(values[name], output.type, output.children, prefix + name) for name, output in declared.items()
    }


def _value(value: Any, declared: str, children: Declared, place: str) -> Any:
    base = base_type(declared)
    if value is None or base not in _KINDS:
        return value
    if base == "number" and isinstance(value, bool):
        return int(value)
    if type(value) not in _KINDS[base]:
        raise NodeError("InvalidOutput", f"The output {place} must be of the type {declared}, not {type_of(value)}.")
    if base == "array":
        return _items(value, item_type(declared), children, place)
    return conforming(value, children, f"{place}.") if base == "object" and children else value


def _items(items: list[Any], declared: str, children: Declared, place: str) -> list[Any]:
    kinds = _KINDS.get(base_type(declared))
    if kinds is None or (not children and set(map(type, items)) <= {*kinds, type(None)}):
        return items  # Settled without a call for each item.
    return [_value(item, declared, children, f"{place}[{index}]") for index, item in enumerate(items)]
