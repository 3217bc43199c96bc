"""if-else: takes the branch of the first case that holds."""

from __future__ import annotations

from typing import Literal

from tailrace.executions import Outcome
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.conditions import Condition, Conditions


class Case(Shape):
    case_id: Text
    logical_operator: Literal["and", "or"] = "and"
    conditions: list[Condition] = []


class Config(Shape):
    cases: list[Case] = []


class IfElse(Inline):
    branches = True

    def __init__(self, config: Config) -> None:
        self._cases = [(case.case_id, Conditions(case.conditions, case.logical_operator)) for case in config.cases]

    def compute(self, scope: Scope) -> Outcome:
        for case_id, conditions in self._cases:
            if conditions.hold(scope):
                return Outcome({"result": True, "selected_case_id": case_id}, handle=case_id)
        return Outcome({"result": False, "selected_case_id": "false"}, handle="false")
