"""Sorts a file's nodes and edges into graphs: the app's own, and one inside each iteration and loop."""

from __future__ import annotations

import difflib
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from pydantic import Field

from tailrace_dsl.app import Edge, Graph, Node
from tailrace_dsl.document import Document
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.problems import InvalidApp, Location, Problem

MAX_NESTING = 32

_TRIGGERS = ("trigger-schedule", "trigger-webhook", "trigger-plugin")
_CONTAINERS = ("iteration", "loop")
# They only show where a container's body begins.
_MARKERS = ("iteration-start", "loop-start")
NODE_TYPES = (
    "start", *_TRIGGERS, *_CONTAINERS, *_MARKERS, "agent", "answer", "assigner", "code", "document-extractor",
    "end", "http-request", "human-input", "if-else", "knowledge-retrieval", "list-operator", "llm", "loop-end",
    "parameter-extractor", "question-classifier", "template-transform", "tool", "variable-aggregator",
)  # fmt: skip


class Wire(Shape):
    """An edge as the file has it."""

    source: Text
    handle: Text = Field("source", alias="sourceHandle")
    target: Text


def build_graph(nodes: list[Node], wires: list[Wire], document: Document) -> tuple[Graph, list[Problem]]:
    """The graph, and warnings about what it leaves out. Raises InvalidApp."""
    builder = _Builder(nodes, wires, document)
    graph = builder.build()
    errors = [problem for problem in builder.problems if problem.severity == "error"]
    if errors:
        raise InvalidApp(*errors)
    return graph, builder.problems


class _Builder:
    def __init__(self, nodes: list[Node], wires: list[Wire], document: Document) -> None:
        self.problems: list[Problem] = []
        self._document = document
        self._nodes: dict[str, Node] = {}
        self._members: dict[str | None, list[Node]] = defaultdict(list)
        self._edges_from: dict[str, list[Edge]] = defaultdict(list)
        for node in nodes:
            self._add_node(node)
        for node in self._nodes.values():
            container = self._nodes.get(node.container or "")
            node.container = container.id if container and container.type in _CONTAINERS else None
            self._members[node.container].append(node)
        for index, wire in enumerate(wires):
            self._add_wire(wire, ("workflow", "graph", "edges", index))

    def build(self) -> Graph:
        starts = [node for node in self._members[None] if node.type == "start"]
        entries = [*starts[:1], *(node for node in self._members[None] if node.type in _TRIGGERS)]
        if not entries:
            self._report("The graph has no start node", "Add a node of the type start.", ("workflow", "graph"))
            return Graph([], [])
        graph = self._graph(entries, depth=0)
        runnable = set(graph.walk())
        for node in self._nodes.values():
            if node not in runnable and node.type not in _MARKERS and graph.nodes:
                self._warn(
                    "No path leads to this node, so it never runs", "Connect it, or delete it.", node.location, node.id
                )
        return graph

    def _add_node(self, node: Node) -> None:
        if node.type not in NODE_TYPES:
            near = difflib.get_close_matches(node.type, NODE_TYPES, n=1)
            fix = f"Did you mean {near[0]}?" if near else f"Set data.type to one of: {', '.join(sorted(NODE_TYPES))}."
            self._report(f"Unknown node type '{node.type}'", fix, (*node.location, "data", "type"), node.id)
        if node.id in self._nodes or node.id in ("", "sys", "env", "conversation"):
            self._report(f"The node id '{node.id}' is taken", "Give the node another.", (*node.location, "id"), node.id)
        else:
            self._nodes[node.id] = node

    def _add_wire(self, wire: Wire, location: Location) -> None:
        source, target = self._nodes.get(wire.source), self._nodes.get(wire.target)
        if source is None or target is None:
            message = f"An edge names the node '{wire.target if source else wire.source}', which does not exist"
            self._warn(message, "Correct the id, or delete the edge.", location)
        elif source.container != target.container:
            message = f"The edge to '{target.id}' crosses the border of an iteration or loop, and is ignored"
            self._warn(message, "Connect the iteration or loop itself.", location, source.id)
        else:
            handle = "source" if wire.handle in ("", "success-branch") else wire.handle
            self._edges_from[source.id].append(Edge(source.id, handle, target.id))

    def _graph(self, entries: list[Node], depth: int) -> Graph:
        edges = [Edge(None, "source", node.id) for node in entries]
        sorter: TopologicalSorter[str] = TopologicalSorter({node.id: () for node in entries})
        reached: set[str] = set()
        for edge in edges:  # It grows as nodes are reached.
            if edge.source is not None:
                sorter.add(edge.target, edge.source)
            if edge.target not in reached:
                reached.add(edge.target)
                edges += self._edges_from[edge.target]
        try:
            nodes = [self._nodes[node_id] for node_id in sorter.static_order()]
        except CycleError as error:
            cycle = error.args[1]
            message = f"The edges form a cycle: {' -> '.join(cycle if len(cycle) < 12 else [*cycle[:10], '...'])}"
            self._report(message, "Delete one of them, or use a loop node.", self._nodes[cycle[0]].location, cycle[0])
            return Graph([], [])
        for node in nodes:
            if node.type in _CONTAINERS:
                node.body = self._body(node, depth + 1)
        return Graph(nodes, edges)

    def _body(self, container: Node, depth: int) -> Graph:
        if depth > MAX_NESTING:
            message = f"Iterations and loops nest deeper than {MAX_NESTING}"
            self._report(message, "Nest them less.", container.location, container.id)
            return Graph([], [])
        members = self._members[container.id]
        named = str(container.data.get("start_node_id"))
        first = [node for node in members if node.id == named] or [node for node in members if node.type in _MARKERS]
        if not first:
            entered = {edge.target for node in members for edge in self._edges_from[node.id]}
            first = [node for node in members if node.id not in entered]
        elif first[0].type in _MARKERS:
            first = [self._nodes[edge.target] for edge in self._edges_from[first[0].id]]
        if first:
            return self._graph(first, depth)
        # Even an empty round takes a step, so that limits apply to it.
        marker = Node(f"{container.id}start", f"{container.type}-start", "", {}, container.location, container.id)
        return Graph([marker], [Edge(None, "source", marker.id)])

    def _report(self, message: str, fix: str, location: Location, node: str = "") -> None:
        self.problems.append(Problem(message, fix, self._document.line(location), node))

    def _warn(self, message: str, fix: str, location: Location, node: str = "") -> None:
        self.problems.append(Problem(message, fix, self._document.line(location), node, "warning"))
