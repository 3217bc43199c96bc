"""An app's inputs, as a model is told of them."""

from __future__ import annotations

from typing import Any, NamedTuple

from tailrace_dsl.app import Graph

FILE_TYPES = ("file", "file-list")
_TYPES = {"number": "number", "checkbox": "boolean", "json_object": "object"}


class Declared(NamedTuple):
    name: str
    type: str
    required: bool
    schema: dict[str, Any]
    """JSON Schema. That of a file has only a description."""


def inputs_of(graph: Graph) -> list[Declared]:
    variables = [one for node in graph.nodes if node.type == "start" for one in node.data.get("variables") or ()]
    return [_declared(one) for one in variables if isinstance(one, dict) and one.get("variable")]


def _declared(variable: dict[str, Any]) -> Declared:
    name, kind = str(variable["variable"]), str(variable.get("type") or "text-input")
    schema: dict[str, Any] = {"description": str(variable.get("hint") or variable.get("label") or name)}
    if kind not in FILE_TYPES:
        schema["type"] = _TYPES.get(kind, "string")
    if kind == "select":
        schema["enum"] = list(map(str, variable.get("options") or ()))
    return Declared(name, kind, bool(variable.get("required")), schema)
