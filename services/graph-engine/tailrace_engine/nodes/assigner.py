"""assigner: changes conversation and loop variables, all or none."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, Literal

from tailrace.executions import Operation, Outcome, Write
from tailrace_dsl import value_types
from tailrace_dsl.fields import NOTHING, Selector, Shape, as_list
from tailrace_engine.core.behaviour import Inline, NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import require

_ARITHMETIC = {"+=": operator.add, "-=": operator.sub, "*=": operator.mul, "/=": operator.truediv}
_LARGEST = 10**308


class Item(Shape):
    variable_selector: Selector = NOTHING
    operation: Literal[
        "over-write", "clear", "set", "+=", "-=", "*=", "/=", "append", "extend", "remove-first", "remove-last"
    ]
    input_type: Literal["variable", "constant"] = "variable"
    value: Any = None


class Config(Shape):
    items: list[Item]


class Assigner(Inline):
    def __init__(self, config: Config, *, variable_types: Mapping[tuple[str, ...], str]) -> None:
        self._changes = [_Change(item, variable_types.get(item.variable_selector)) for item in config.items]
        self.writes = frozenset((change.owner, change.name) for change in self._changes)
        self._owners = {change.owner for change in self._changes}

    def compute(self, scope: Scope) -> Outcome:
        # Each item sees the earlier ones, yet nothing is changed until the scheduler applies them all.
        draft = scope.draft(self._owners) if len(self._changes) > 1 else scope
        writes = []
        for change in self._changes:
            if write := change.work_out(draft):
                writes.append(write)
                if draft is not scope:
                    draft.apply(write)
        return Outcome(writes=tuple(writes))


class _Change:
    def __init__(self, item: Item, declared: str | None) -> None:
        self.owner, self.name = self._target = item.variable_selector[:2]
        self._item = item
        self._declared = declared or ""
        names = as_list(item.value)
        source = tuple(map(str, names)) if isinstance(names, list) and len(names) > 1 else NOTHING
        self._source = source if item.input_type == "variable" else None

    def work_out(self, scope: Scope) -> Write | None:
        try:
            if not self._declared or not scope.has(self.owner, self.name):
                raise ValueError("it is not a conversation variable, nor one of a loop around this node")
            change = self._change(scope)
        except (ValueError, ArithmeticError) as error:
            message = f"Cannot apply '{self._item.operation}' to {self.owner}.{self.name}: {error}."
            raise NodeError("InvalidAssignment", message) from None
        return change and Write(self.owner, self.name, *change)

    def _change(self, scope: Scope) -> tuple[Operation, Any] | None:
        operation, declared = self._item.operation, self._declared
        if operation in _ARITHMETIC:
            self._require("number")
            operand = self._operand(scope, "number")
            return None if operand is None else ("set", _calculate(operation, scope.get(self._target) or 0, operand))
        match operation:
            case "clear":
                return "set", value_types.empty_value(declared)
            case "remove-first" | "remove-last":
                self._require("array")
                return operation, None
            case "append" | "extend":
                self._require("array")
                operand = self._operand(scope, value_types.item_type(declared) if operation == "append" else declared)
                return None if operand is None else (operation, operand)
            case _:
                operand = self._operand(scope, declared)
                return None if operand is None else ("set", operand)

    def _require(self, base: str) -> None:
        if value_types.base_type(self._declared) != base:
            raise ValueError(f"its type is {self._declared}, not {base}")

    def _operand(self, scope: Scope, wanted: str) -> Any:
        """None skips the item."""
        if self._source is None:
            return value_types.constant(self._item.value, wanted)
        value = require(scope, self._source)
        if value is not None and not value_types.fits(value, wanted):
            raise ValueError(f"{'.'.join(self._source)} is not of the type {wanted}")
        return value


def _calculate(operation: str, current: float, operand: float) -> Any:
    result = _ARITHMETIC[operation](current, operand)
    if not -_LARGEST < result < _LARGEST:
        raise OverflowError("the result is too large")
    return result
