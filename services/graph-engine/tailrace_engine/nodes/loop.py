"""loop: runs its body again and again, on variables of its own, until a condition holds or the rounds run out."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Literal

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator

from tailrace.executions import Failure, Outcome
from tailrace_dsl import Node, value_types
from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_engine.core.behaviour import Container, Inline, NodeError, Rounds
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import require
from tailrace_engine.nodes.conditions import Condition, Conditions


class Variable(Shape):
    label: Text = ""
    var_type: str = "string"
    value_type: Literal["constant", "variable"] = "constant"
    value: Any = Field(None, validate_default=True)

    @field_validator("value")
    @classmethod
    def _in_its_type(cls, value: Any, info: ValidationInfo) -> Any:
        if info.data.get("value_type") == "variable":
            return TypeAdapter(Selector).validate_python(value or ())
        return value_types.constant(value, info.data.get("var_type", "string"))

    def first_value(self, scope: Scope) -> Any:
        if self.value_type == "constant":
            return self.value
        value = require(scope, self.value)
        # Only the outer type counts, as that is what an assigner's operations rely on.
        if value is None or value_types.fits([] if isinstance(value, list) else value, self.var_type):
            return value
        with suppress(ValueError):
            return value_types.constant(value, self.var_type)
        raise NodeError(
            "InvalidVariable",
            f"The loop variable {self.label} needs the type {self.var_type}.",
        )


class Config(Shape):
    loop_count: int = 10
    loop_variables: list[Variable] = []
    break_conditions: list[Condition] = []
    logical_operator: Literal["and", "or"] = "and"


class Loop(Container):
    def __init__(self, config: Config, *, node: Node) -> None:
        self.id = node.id
        self.config = config
        self.breaks = Conditions(config.break_conditions, config.logical_operator) if config.break_conditions else None
        self.exits = [inner.id for inner in node.body.nodes if inner.type == "loop-end"] if node.body else []

    def open(self, scope: Scope) -> Rounds:
        return _Laps(self, scope)


class Marker(Inline):
    """loop-end, and the start of an empty body. It does nothing but be reached."""

    def __init__(self, config: Shape) -> None:
        pass

    def compute(self, scope: Scope) -> Outcome:
        return Outcome()


class _Laps:
    def __init__(self, loop: Loop, outer: Scope) -> None:
        variables = {variable.label: variable.first_value(outer) for variable in loop.config.loop_variables}
        self.most_rounds = max(0, loop.config.loop_count)
        self.inputs = {"loop_count": self.most_rounds, **variables}
        self._loop = loop
        self._scope = Scope({loop.id: variables}, outer)
        self._rounds = 0
        self._running = False
        self._broken = False
        with suppress(NodeError):  # A condition may read a node of the body, which has not run yet.
            self._broken = loop.breaks is not None and loop.breaks.hold(self._scope)

    def next(self) -> Scope | None:
        if self._running or self._broken or self._rounds == self.most_rounds:
            return None
        self._running = True
        self._rounds += 1
        return Scope({}, self._scope)

    def ended(self, index: int, scope: Scope, failure: Failure | None) -> None:
        if failure is not None:
            raise NodeError(failure.type, failure.message)
        loop, self._running = self._loop, False
        self._broken = not scope.owners.keys().isdisjoint(loop.exits) or bool(loop.breaks and loop.breaks.hold(scope))

    def outcome(self) -> Outcome:
        outputs = {"loop_round": self._rounds, **self._scope.all_of(self._loop.id)}
        return Outcome(outputs, self.inputs, {"completed_reason": "loop_break" if self._broken else "loop_completed"})
