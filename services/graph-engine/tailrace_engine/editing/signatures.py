"""What each node of a document gives, for an editor to offer to the nodes after it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tailrace_dsl import Node
from tailrace_dsl.fields import as_text
from tailrace_dsl.legacy import modernise
from tailrace_dsl.signatures import Types, outputs_of
from tailrace_engine.editing.documents import Data, rows_at

_OF_TOOLS = {"text": "string", "files": "array[file]", "json": "array[object]"}


class Signature(NamedTuple):
    node_id: str
    outputs: Types
    implied: Data
    """Today's settings for what the node says in an older way."""


def signatures(document: Data) -> Iterator[Signature]:
    written = [node for node in rows_at(document, "workflow", "graph", "nodes") if isinstance(node.get("data"), dict)]
    nodes = [Node(str(as_text(one.get("id"))), str(one["data"].get("type")), "", one["data"], ()) for one in written]
    modernise(nodes)
    for node, old in zip(nodes, (one["data"] for one in written), strict=True):
        # The rewrite of an LLM's prompt is the engine's own affair, and Dify would not understand it.
        implied = {key: value for key, value in node.data.items() if key not in old and node.type != "llm"}
        yield Signature(node.id, outputs_of(node) or _usual_outputs(node), implied)


def _usual_outputs(node: Node) -> Types:
    """Of the types that may give anything, and whose references are therefore never checked."""
    match node.type, node.data.get("output_schema"):
        case "agent" | "tool", {"properties": dict(declared)}:
            return _OF_TOOLS | dict.fromkeys(declared, "any")
        case "agent" | "tool", _:
            return _OF_TOOLS
        case "human-input", _:
            fields = {str(row.get("output_variable_name")): "any" for row in rows_at(node.data, "inputs")}
            return fields | dict.fromkeys(["__action_id", "__rendered_content"], "string")
        case "trigger-webhook", _:
            rows = [row for part in ("headers", "params", "body") for row in rows_at(node.data, part)]
            return {str(row.get("name")).replace("-", "_"): str(row.get("type", "string")) for row in rows}
    return {}
