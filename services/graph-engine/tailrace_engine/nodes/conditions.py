"""Conditions on variables, joined by `and` or `or`."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import field_validator

from tailrace_dsl.fields import NOTHING, Selector, Shape
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, require
from tailrace_engine.nodes.comparisons import COMPARISONS, SPELLINGS, is_one_sided


class Condition(Shape):
    variable_selector: Selector = NOTHING
    comparison_operator: str
    value: Any = ""

    @field_validator("comparison_operator")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if (name := SPELLINGS.get(name, name)) not in COMPARISONS:
            raise ValueError(f"should be one of: {', '.join(COMPARISONS)}")
        return name


class Check:
    """One condition, compiled."""

    def __init__(self, condition: Condition) -> None:
        self.selector = condition.variable_selector
        self._operator = condition.comparison_operator
        self._compare = COMPARISONS[self._operator]
        # The editor leaves the old value behind when the operator changes to one that takes none.
        self._expected = None if is_one_sided(self._operator) else condition.value
        self._template = Template(self._expected) if isinstance(self._expected, str) else None

    def holds_for(self, value: Any, scope: Scope) -> bool:
        try:
            return self._compare(value, self._template.render(scope) if self._template else self._expected)
        except ValueError as error:
            subject = ".".join(self.selector) if self.selector[0] else "an item"
            raise NodeError(
                "InvalidCondition", f"The condition '{self._operator}' on {subject} failed: {error}."
            ) from None


class Conditions:
    def __init__(self, conditions: list[Condition], joined_by: Literal["and", "or"]) -> None:
        self._checks = [Check(condition) for condition in conditions]
        self._deciding = joined_by == "or"

    def hold(self, scope: Scope) -> bool:
        """Raises NodeError, but only for a condition that is reached."""
        for check in self._checks:
            if check.holds_for(require(scope, check.selector), scope) is self._deciding:
                return self._deciding
        return not self._deciding
