"""Names that a node gives to variables."""

from __future__ import annotations

from tailrace_dsl.fields import NOTHING, Selector, Shape, Text


class Binding(Shape):
    variable: Text = ""
    value_selector: Selector = NOTHING


def selectors_of(bindings: list[Binding]) -> dict[str, Selector]:
    """The editor saves a row that was added and never named."""
    return {binding.variable: binding.value_selector for binding in bindings if binding.variable}
