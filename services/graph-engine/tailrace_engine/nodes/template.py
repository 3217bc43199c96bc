"""template-transform: renders Jinja."""

from __future__ import annotations

from tailrace.executions import Outcome
from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_engine.core.behaviour import Behaviour, Call, Inline, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.bindings import Binding, selectors_of
from tailrace_engine.nodes.jinja import Jinja
from tailrace_engine.sandbox import Sandbox


class Config(Shape):
    template: Text = ""
    variables: list[Binding] = []


def build(config: Config, *, sandbox: Sandbox) -> Behaviour:
    selectors = selectors_of(config.variables)
    jinja = Jinja(config.template, selectors, sandbox)
    return Rendered(jinja, selectors) if jinja.needs else Filled(jinja, selectors)


class Filled(Inline):
    def __init__(self, jinja: Jinja, selectors: dict[str, Selector]) -> None:
        self._jinja = jinja
        self._selectors = selectors

    def compute(self, scope: Scope) -> Outcome:
        variables = scope.read(self._selectors)
        return Outcome({"output": self._jinja.fill(variables)}, variables)


class Rendered(Waiting):
    def __init__(self, jinja: Jinja, selectors: dict[str, Selector]) -> None:
        self.needs, self.doubts = jinja.needs, jinja.doubts
        self._jinja = jinja
        self._selectors = selectors

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        variables = scope.read(self._selectors)
        with keeping(Outcome(inputs=variables)):
            return Outcome({"output": await self._jinja.render(variables)}, variables)
