"""end: names the run's outputs, and streams them with a newline between."""

from __future__ import annotations

from tailrace.executions import Outcome
from tailrace_dsl.fields import Shape
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.bindings import Binding, selectors_of


class Config(Shape):
    outputs: list[Binding] = []


class End(Inline):
    gives = "outputs"

    def __init__(self, config: Config) -> None:
        self._selectors = selectors_of(config.outputs)
        self.shows = [part for selector in self._selectors.values() for part in ("\n", selector)][1:]

    def compute(self, scope: Scope) -> Outcome:
        outputs = scope.read(self._selectors)
        return Outcome(outputs, outputs)
