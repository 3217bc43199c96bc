"""list-operator: filters an array, picks an item, sorts and cuts, in that order."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import model_validator

from tailrace.executions import Outcome
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_dsl.value_types import parse_number
from tailrace_engine.core.behaviour import Inline, NodeError
from tailrace_engine.core.scope import Scope, field_of
from tailrace_engine.core.text import Template, require_array
from tailrace_engine.nodes.comparisons import FILTERS
from tailrace_engine.nodes.conditions import Check, Condition


class Step(Shape):
    enabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _ignore_if_off(cls, data: Any) -> Any:
        return {} if isinstance(data, dict) and not data.get("enabled") else data


class Filter(Step):
    conditions: list[Condition] = []


class Extract(Step):
    serial: Text = "1"


class Order(Step):
    key: Text = ""
    value: Literal["asc", "desc"] = "asc"


class Limit(Step):
    size: int = 10


class Config(Shape):
    variable: Selector = NOTHING
    filter_by: Filter = Filter()
    extract_by: Extract = Extract()
    order_by: Order = Order()
    limit: Limit = Limit()


class ListOperator(Inline):
    def __init__(self, config: Config) -> None:
        self._config = config
        self._checks = [Check(condition, FILTERS) for condition in config.filter_by.conditions]
        self._serial = Template(config.extract_by.serial)

    def compute(self, scope: Scope) -> Outcome:
        config = self._config
        items = given = require_array(scope, config.variable)
        for check in self._checks:
            items = list(filter(check.on_items(scope), items))
        if config.extract_by.enabled and given:
            items = [_nth(items, self._serial.render(scope))]
        if config.order_by.enabled:
            items = _sorted(items, config.order_by)
        if config.limit.enabled:
            items = items[: max(0, config.limit.size)]
        first, last = (items[0], items[-1]) if items else (None, None)
        return Outcome({"result": items, "first_record": first, "last_record": last}, {"variable": given})


def _nth(items: list[Any], serial: str) -> Any:
    try:
        number = parse_number(serial)
    except ValueError:
        raise NodeError("InvalidSerial", "The position to extract is no number.") from None
    if number != int(number) or not 1 <= number <= len(items):
        raise NodeError("InvalidSerial", f"There is no item {number} among {len(items)}. Positions count from 1.")
    return items[int(number) - 1]


def _sorted(items: list[Any], order: Order) -> list[Any]:
    def key(item: Any) -> Any:
        return field_of(item, order.key, None) if isinstance(item, dict) else item

    try:
        return sorted(items, key=key, reverse=order.value == "desc")
    except TypeError:
        what = f"the field '{order.key}' of each" if order.key else "each"
        raise NodeError("InvalidOrder", f"Cannot sort the items: {what} must be of one plain type.") from None
