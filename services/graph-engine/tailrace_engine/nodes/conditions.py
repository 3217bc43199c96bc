"""Conditions on variables, joined by `and` or `or`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from pydantic import field_validator

from tailrace.files import is_file
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope, field_of
from tailrace_engine.core.text import Template, require, require_array
from tailrace_engine.nodes.comparisons import COMPARISONS, SPELLINGS, Comparison, is_one_sided

_WHOLE = ("is", "is not", "start with")


class Condition(Shape):
    variable_selector: Selector = NOTHING
    key: Text = ""
    """For a condition on each item of an array: the field of a file or object."""
    comparison_operator: str
    value: Any = ""
    sub_variable_condition: Group | None = None

    @field_validator("comparison_operator")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if (name := SPELLINGS.get(name, name)) not in COMPARISONS:
            raise ValueError(f"should be one of: {', '.join(COMPARISONS)}")
        return name


class Group(Shape):
    logical_operator: Literal["and", "or"] = "and"
    conditions: list[Condition] = []


class Check:
    """One condition, compiled."""

    def __init__(self, condition: Condition, comparisons: Mapping[str, Comparison] = COMPARISONS) -> None:
        self._selector = condition.variable_selector
        self._key = condition.key
        self._operator = condition.comparison_operator
        self._compare = comparisons[self._operator]
        # The editor leaves the old value behind when the operator changes to one that takes none.
        self._expected = None if is_one_sided(self._operator) else condition.value
        self._template = Template(self._expected) if isinstance(self._expected, str) else None
        inner = condition.sub_variable_condition if self._operator in ("contains", "not contains", "all of") else None
        self._inner = [Check(condition) for condition in inner.conditions] if inner else []
        self._join = any if inner and inner.logical_operator == "or" else all

    def holds(self, scope: Scope) -> bool:
        if self._inner:
            return self._holds_for_files(require_array(scope, self._selector), scope)
        return self._test(require(scope, self._selector), self._fill(scope))

    def on_items(self, scope: Scope) -> Callable[[Any], bool]:
        expected, key = self._fill(scope), self._key
        dotted = (
            _dotted(expected)
            if key == "extension" and (self._operator in _WHOLE or isinstance(expected, list))
            else expected
        )
        return lambda item: self._test(
            field_of(item, key, None) if key and isinstance(item, dict) else item, dotted if is_file(item) else expected
        )

    def _holds_for_files(self, files: list[Any], scope: Scope) -> bool:
        """A file must meet each inner condition, though not the same file each. A negated one must hold for all."""
        found = bool(files) and self._join(
            (all if self._operator == "all of" or "not" in inner._operator else any)(map(inner.on_items(scope), files))
            for inner in self._inner
        )
        return found != (self._operator == "not contains")

    def _fill(self, scope: Scope) -> Any:
        return self._template.render(scope) if self._template else self._expected

    def _test(self, value: Any, expected: Any) -> bool:
        try:
            return self._compare(value, expected)
        except ValueError as error:
            subject = ".".join(self._selector) if self._selector[0] else self._key or "an item"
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
            if check.holds(scope) is self._deciding:
                return self._deciding
        return not self._deciding


def _dotted(extension: Any) -> Any:
    """An extension may be written with or without its dot."""
    if isinstance(extension, list):
        return list(map(_dotted, extension))
    return f".{extension.lstrip('.').lower()}" if isinstance(extension, str) else extension
