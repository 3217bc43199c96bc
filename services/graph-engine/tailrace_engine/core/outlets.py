"""Works out, once for each graph, what holds back each answer."""

from __future__ import annotations

from collections import defaultdict

from tailrace_dsl.fields import Selector
from tailrace_engine.core.plan import Graph, Lock, Outlet, Reference, Step


def wire_graph(entries: list[Step], steps: list[Step]) -> Graph:
    """`steps` has each after all that lead to it."""
    writers = _Writers(steps)
    ids = {step.id for step in steps}
    groups: dict[frozenset[Step], dict[Step, Outlet]] = defaultdict(dict)
    references: list[Reference] = []
    for rank, step in enumerate(steps):
        if step.behaviour.shows is None:
            continue
        parts = tuple(
            part if isinstance(part, str) else _reference(part, ids, writers.upstream(step, part))
            for part in step.behaviour.shows
        )
        shown = [part for part in parts if isinstance(part, Reference)]
        assigners = frozenset(writer for part in shown for writer in writers.of(part.selector))
        groups[assigners][step] = Outlet(rank, parts)
        references += shown

    always = frozenset(step for step in steps if step.branches or step.body or step.behaviour.shows is not None)
    locks = [Lock(always | assigners, outlets) for assigners, outlets in groups.items()]
    awaited = {node_id for reference in references for node_id in reference.awaits}
    return Graph(
        steps,
        entries,
        locks,
        watched=always.union(*groups, [step for step in steps if step.id in awaited]),
        streamed=frozenset(reference.selector[0] for reference in references if reference.streams),
        writes=writers.variables,
    )


def _reference(selector: Selector, ids: set[str], assigners: list[Step]) -> Reference:
    # A variable from outside this graph is there before the graph starts, or never.
    inside = selector[0] in ids
    awaits = frozenset([*(step.id for step in assigners), *([selector[0]] if inside else [])])
    return Reference(selector, awaits, streams=inside and selector[1:] == ("text",))


class _Writers:
    """Which steps write which variables. A container writes what its body does."""

    def __init__(self, steps: list[Step]) -> None:
        self._of: dict[tuple[str, ...], list[Step]] = defaultdict(list)
        # Sets of writers are bits of an integer, so that all ancestors are found in one pass.
        self._bit: dict[Step, int] = {}
        self._before: dict[Step, int] = defaultdict(int)
        for step in steps:
            for variable in step.body.writes if step.body else step.behaviour.writes:
                self._of[variable].append(step)
                self._bit.setdefault(step, 1 << len(self._bit))
            if passed_on := self._before[step] | self._bit.get(step, 0):
                for _, target in step.edges:
                    self._before[target] |= passed_on
        self.variables = frozenset((owner, name) for owner, name in self._of)

    def of(self, selector: Selector) -> list[Step]:
        return self._of.get(selector[:2], [])

    def upstream(self, step: Step, selector: Selector) -> list[Step]:
        return [writer for writer in self.of(selector) if self._before[step] & self._bit[writer]]
