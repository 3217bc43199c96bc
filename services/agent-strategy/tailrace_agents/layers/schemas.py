"""The parameters of a layer's own tool, written once as a struct."""

from __future__ import annotations

import functools
from typing import Any, TypeVar

import msgspec

from tailrace.executions import Values
from tailrace.strategies.context import ToolError

T = TypeVar("T")


@functools.cache
def parameters_of(shape: type) -> Values:
    """With no $ref, which some providers refuse."""
    schema = msgspec.json.schema(shape)

    def inlined(part: Any) -> Any:
        if isinstance(part, dict) and "$ref" in part:
            return inlined(schema["$defs"][part["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in part.items()} if isinstance(part, dict) else part

    return dict(inlined(schema))


def parse(arguments: Values, shape: type[T]) -> T:
    try:
        return msgspec.convert(
            {name: value for name, value in arguments.items() if value is not None}, shape, strict=False
        )
    except msgspec.ValidationError as error:
        raise ToolError(f"bad arguments: {error}") from None
