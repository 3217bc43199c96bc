"""template-transform: renders Jinja."""

from __future__ import annotations

from tailrace.executions import Outcome
from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_engine.core.behaviour import Behaviour, Call, Inline, NodeError, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.bindings import Binding, selectors_of
from tailrace_engine.nodes.jinja import Jinja
from tailrace_engine.sandbox import Sandbox
from tailrace_settings.schema import Limits


class Config(Shape):
    template: Text = ""
    variables: list[Binding] = []


def build(config: Config, *, sandbox: Sandbox, limits: Limits) -> Behaviour:
    selectors = selectors_of(config.variables)
    jinja = Jinja(config.template, selectors, sandbox)
    return Rendered(jinja, selectors) if jinja.needs else Filled(jinja, selectors, limits.template_characters)


class Filled(Inline):
    def __init__(self, jinja: Jinja, selectors: dict[str, Selector], max_characters: int) -> None:
        self._jinja = jinja
        self._selectors = selectors
        self._max_characters = max_characters

    def compute(self, scope: Scope) -> Outcome:
        variables = scope.read(self._selectors)
        text = self._jinja.fill(variables)
        if len(text) > self._max_characters:
            raise NodeError("OutputTooLong", f"The template wrote more than {self._max_characters:,} characters.")
        return Outcome({"output": text}, variables)


class Rendered(Waiting):
    def __init__(self, jinja: Jinja, selectors: dict[str, Selector]) -> None:
        self.needs = jinja.needs
        self._jinja = jinja
        self._selectors = selectors

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        variables = scope.read(self._selectors)
        with keeping(Outcome(inputs=variables)):
            return Outcome({"output": await self._jinja.render(variables)}, variables)
