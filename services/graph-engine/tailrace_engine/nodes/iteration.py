"""iteration: runs its body once for each item of an array, and collects one variable of each round."""

from __future__ import annotations

from typing import Any, Literal

from tailrace.executions import Failure, Outcome
from tailrace_dsl import Node
from tailrace_dsl.fields import NOTHING, Selector, Shape
from tailrace_engine.core.behaviour import Container, NodeError, Rounds
from tailrace_engine.core.scope import MISSING, Scope
from tailrace_engine.core.text import require_array


class Config(Shape):
    iterator_selector: Selector = NOTHING
    output_selector: Selector = NOTHING
    is_parallel: bool = False
    parallel_nums: int = 10
    error_handle_mode: Literal["terminated", "continue-on-error", "remove-abnormal-output"] = "terminated"
    flatten_output: bool = True


class Iteration(Container):
    def __init__(self, config: Config, *, node: Node) -> None:
        self.parallel = config.is_parallel
        self._id = node.id
        self._config = config

    def open(self, scope: Scope) -> Rounds:
        return _Items(self._id, self._config, scope)


class _Items:
    def __init__(self, owner: str, config: Config, scope: Scope) -> None:
        self._owner = owner
        self._config = config
        self._scope = scope
        self._items = require_array(scope, config.iterator_selector)
        self._results: list[Any] = []
        self._room = max(1, config.parallel_nums) if config.is_parallel else 1
        self.inputs = {"iterator_selector": self._items}
        self.most_rounds = len(self._items)

    def next(self) -> Scope | None:
        index = len(self._results)
        if not self._room or index == self.most_rounds:
            return None
        self._room -= 1
        self._results.append(None)
        return Scope({self._owner: {"item": self._items[index], "index": index}}, self._scope)

    def ended(self, index: int, scope: Scope, failure: Failure | None) -> None:
        self._room += 1
        if failure is None:
            self._results[index] = scope.get(self._config.output_selector, None)
        elif self._config.error_handle_mode == "terminated":
            raise NodeError(failure.type, failure.message)
        elif self._config.error_handle_mode == "remove-abnormal-output":
            self._results[index] = MISSING

    def outcome(self) -> Outcome:
        results = [result for result in self._results if result is not MISSING]
        if self._config.flatten_output and {type(result) for result in results} - {type(None)} == {list}:
            results = [item for result in results for item in result or ()]
        return Outcome({"output": results}, self.inputs)
