"""Finds the nodes that a case names, and the reply for each attempt of one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import tailrace_dsl as dsl
from tailrace_dsl.problems import Location
from tailrace_dsl.signatures import reads_of
from tailrace_engine.cases.files import CaseFiles
from tailrace_engine.cases.format import Finding, Mistakes, Stated, parse_key, suggestion
from tailrace_engine.cases.replies import Reply, Role
from tailrace_engine.compiler import Program
from tailrace_engine.core.behaviour import Container, Inline
from tailrace_engine.core.entries import Key
from tailrace_engine.core.plan import Graph, Step
from tailrace_engine.running.precedents import Fingerprints


class Cast:
    """The nodes of an app."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.fingerprints = Fingerprints(program.graph)
        self.read: dict[str, set[str]] = defaultdict(set)
        """By owner, the variables that some node reads."""
        self.nodes: dict[str, dsl.Node] = {node.id: node for node in program.graph.walk()}
        for read in (read for node in self.nodes.values() for read in reads_of(node)):
            self.read[read.selector[0]].add(read.selector[1])
        self.steps = {step.id: (step, depth) for step, depth in _walk(program.plan.graph, 0)}
        self.roles = {
            step.id: Role(self.nodes[step.id], self.read[step.id])
            for step, _ in self.steps.values()
            if not isinstance(step.behaviour, Inline | Container)
        }

    def key(self, text: str, location: Location) -> Key:
        """A node is named by its id, or else by its title. Raises Mistakes."""
        name, rounds = (text, ()) if text in self.nodes else parse_key(text)
        found = [name] if name in self.nodes else [node.id for node in self.nodes.values() if node.title == name]
        if len(found) > 1:
            message = f"Several nodes have the title {name}. Use one of their ids: {', '.join(found)}."
        elif not found:
            names = dict.fromkeys(text for node in self.nodes.values() for text in (node.title, node.id))
            message = f"The app has no node {name} that can run. {suggestion(name, names)}"
        elif len(rounds) > self.steps[found[0]][1]:
            message = f"{text} names more rounds than the node has loops and iterations around it."
        else:
            return found[0], rounds
        raise Mistakes(Finding(location, message, node_id=name))


class Script:
    """The replies of one turn. A list gives one for each round, outermost first, and then for each attempt."""

    def __init__(self, cast: Cast, files: CaseFiles) -> None:
        self._cast = cast
        self._files = files
        self._replies: dict[Key, Stated] = {}

    def add(self, text: str, stated: Stated) -> None:
        """Raises Mistakes."""
        node_id, rounds = key = self._cast.key(text, stated.location)
        if node_id not in self._cast.roles:
            message = f"{text} only computes, so it takes no reply. Put what it should give under `expect`."
            raise Mistakes(Finding(stated.location, message))
        depth = self._cast.steps[node_id][1] - len(rounds) + 1
        self._replies[key] = Stated(self._read(self._cast.roles[node_id], stated, depth), stated.location)

    def find(self, key: Key, attempt: int) -> tuple[Reply, Location] | None:
        node_id, rounds = key
        for length in range(len(rounds), -1, -1):
            if stated := self._replies.get((node_id, rounds[:length])):
                reply = stated.value
                for index in (*rounds[length:], attempt):
                    if isinstance(reply, list):
                        reply = reply[index] if index < len(reply) else None
                if reply is not None:
                    return reply, stated.location
        return None

    def speaks_for(self, node_id: str) -> bool:
        return any(key[0] == node_id for key in self._replies)

    def _read(self, role: Role, stated: Stated, depth: int) -> Any:
        written, location = stated
        try:
            if not isinstance(written, list):
                return role.reply(written, self._files)
            if not depth:
                raise ValueError("It has more lists than the node has rounds and attempts.")
        except ValueError as error:
            raise Mistakes(Finding(location, f"The reply for {role} is wrong. {error}")) from None
        return [self._read(role, Stated(one, (*location, index)), depth - 1) for index, one in enumerate(written)]


def _walk(graph: Graph, depth: int) -> Iterator[tuple[Step, int]]:
    for step in graph.steps:
        yield step, depth
        if step.body:
            yield from _walk(step.body, depth + 1)
