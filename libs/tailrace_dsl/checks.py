"""Warns of what Dify finds only at run time: references that may not be there, and types that do not match."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tailrace_dsl.app import App, Edge, Graph, Node
from tailrace_dsl.problems import Problem
from tailrace_dsl.signatures import Read, Types, handles_of, outputs_of, reads_of
from tailrace_dsl.value_types import base_type, item_type

_SYSTEM = {
    "user_id": "string",
    "app_id": "string",
    "workflow_id": "string",
    "workflow_run_id": "string",
    "files": "array[file]",
}
_SYSTEM_BY_MODE = {
    "workflow": {"timestamp": "number"},
    "completion": {"query": "string", "timestamp": "number"},
}
_SYSTEM_OF_CHATS = {"query": "string", "conversation_id": "string", "dialogue_count": "number"}
# These go on without a variable that is missing. The others fail.
_TOLERANT = (
    "answer",
    "code",
    "end",
    "template-transform",
    "variable-aggregator",
    "question-classifier",
    "parameter-extractor",
)
_TOLERANT_FIELDS = ("output_selector", "context", "vision")
_OPERATOR_TYPES = {
    **dict.fromkeys(("=", "≠", ">", "<", "≥", "≤"), ("number", "boolean")),
    **dict.fromkeys(("start with", "end with"), ("string",)),
    **dict.fromkeys(("is", "is not"), ("string", "boolean")),
    **dict.fromkeys(("contains", "not contains"), ("string", "array")),
}


class _Place(NamedTuple):
    """Sets of nodes and of choices are bits of an integer, so that one pass finds them all."""

    bit: int
    before: int
    """The nodes that are over when this one starts, and the containers around it."""
    choices: int
    """The branches that every way here takes."""


def warnings_of(app: App) -> Iterator[Problem]:
    return _Checker(app).warnings()


class _Checker:
    def __init__(self, app: App) -> None:
        self._app = app
        self._nodes = {node.id: node for node in app.graph.walk()}
        self._types: dict[str, Types | None] = {
            **{node.id: outputs_of(node) for node in self._nodes.values()},
            "sys": _SYSTEM | _SYSTEM_BY_MODE.get(app.mode, _SYSTEM_OF_CHATS),
            "env": {variable.name: variable.value_type for variable in app.environment_variables},
            "conversation": {variable.name: variable.value_type for variable in app.conversation_variables},
        }
        self._handles = {node.id: handles_of(node) for node in self._nodes.values()}
        self._places: dict[str, _Place] = {}
        self._choice_bits: dict[tuple[str, str], int] = {}
        self._dead_edges: list[Edge] = []
        self._survey(app.graph, _Place(0, 0, 0))

    def warnings(self) -> Iterator[Problem]:
        for edge in self._dead_edges:
            node = self._nodes[edge.source or ""]
            message = f"The edge to '{edge.target}' leaves the branch '{edge.handle}', which this node does not have"
            yield Problem(
                message, "Connect it to one of the node's branches.", self._app.line(node), node.id, "warning"
            )
        for node in self._nodes.values():
            findings = {
                found: read
                for read in reads_of(node)
                if (found := self._absence(node, read) or self._mismatch(node, read))
            }
            for (message, fix), read in findings.items():
                yield Problem(message, fix, self._app.line(node, read.location), node.id, "warning")

    def _survey(self, graph: Graph, outer: _Place) -> None:
        edges_to = defaultdict(list)
        for edge in graph.edges:
            edges_to[edge.target].append(edge)
        for node in graph.nodes:
            before, choices = 0, -1
            for edge in edges_to[node.id]:
                source = outer if edge.source is None else self._places[edge.source]
                before |= source.before | source.bit
                choices &= source.choices | self._choice(edge)
            place = self._places[node.id] = _Place(1 << len(self._places), before, choices)
            if node.body:
                self._survey(node.body, place)

    def _choice(self, edge: Edge) -> int:
        if edge.source is None or (handles := self._handles[edge.source]) is None:
            return 0
        if edge.handle not in handles:
            self._dead_edges.append(edge)
        return self._choice_bits.setdefault((edge.source, edge.handle), 1 << len(self._choice_bits))

    def _absence(self, node: Node, read: Read) -> tuple[str, str] | None:
        (owner, name), path = read.selector[:2], ".".join(read.selector)
        if owner not in self._types:
            return f"{path} belongs to a node that does not exist or never runs", "Choose another variable."
        if (types := self._types[owner]) is not None and name not in types:
            return (
                f"{path} does not exist",
                f"Choose one of: {', '.join(types)}." if types else "Choose another variable.",
            )
        # A container's own settings may read its body.
        if owner not in self._places or node.id in (owner, self._nodes[owner].container):
            return None
        theirs, ours = self._places[owner], self._places[node.id]
        if not ours.before & theirs.bit:
            return f"{path} is read before its node is sure to be over", f"Add a path from '{owner}' to this node."
        if theirs.choices & ~ours.choices and node.type not in _TOLERANT and read.location[0] not in _TOLERANT_FIELDS:
            return (
                f"{path} is not set on every branch that leads here",
                "Merge the branches with a variable aggregator.",
            )
        return None

    def _mismatch(self, node: Node, read: Read) -> tuple[str, str] | None:
        actual, wanted = base_type(self._type(read.selector)), self._wanted(node, read)
        if not wanted or "any" in (actual, *wanted) or actual in wanted:
            return None
        message = f"{'.'.join(read.selector)} is of the type {actual}, where {' or '.join(wanted)} is needed"
        return message, "Choose another variable, or convert this one in a code node."

    def _wanted(self, node: Node, read: Read) -> tuple[str, ...] | None:
        field, operation = read.location[-1], str(read.beside.get("operation"))
        if (node.type, field) in (("iteration", "iterator_selector"), ("list-operator", "variable")):
            return ("array",)
        if (node.type, field) == ("document-extractor", "variable_selector"):
            return "file", "array"
        if field == "variable_selector":
            return _OPERATOR_TYPES.get(str(read.beside.get("comparison_operator")))
        if (node.type, field) == ("assigner", "value") and operation in ("over-write", "append", "extend"):
            target = self._type(tuple(map(str, read.beside.get("variable_selector") or ())))
            return (base_type(item_type(target) if operation == "append" else target),)
        return None

    def _type(self, selector: tuple[str, ...]) -> str:
        return (self._types.get(selector[0]) or {}).get(selector[1], "any") if len(selector) == 2 else "any"
