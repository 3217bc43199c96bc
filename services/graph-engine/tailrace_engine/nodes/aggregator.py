"""variable-aggregator: the first of several variables that exists."""

from __future__ import annotations

from tailrace.executions import Outcome, Values
from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import MISSING, Scope


class Group(Shape):
    group_name: Text
    variables: list[Selector] = []


class Groups(Shape):
    group_enabled: bool = False
    groups: list[Group] = []


class Config(Shape):
    variables: list[Selector] = []
    advanced_settings: Groups = Groups()


class Aggregator(Inline):
    def __init__(self, config: Config) -> None:
        self._candidates = config.variables
        self._groups = config.advanced_settings.groups if config.advanced_settings.group_enabled else None

    def compute(self, scope: Scope) -> Outcome:
        if self._groups is None:
            return Outcome(_first(scope, self._candidates))
        return Outcome({group.group_name: found for group in self._groups if (found := _first(scope, group.variables))})


def _first(scope: Scope, candidates: list[Selector]) -> Values:
    for selector in candidates:
        if (value := scope.get(selector)) is not MISSING:
            return {"output": value}
    return {}
