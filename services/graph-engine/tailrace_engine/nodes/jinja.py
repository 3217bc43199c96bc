"""Jinja that only inserts variables is filled in here. Any that can loop, call or compute goes to the sandbox."""

from __future__ import annotations

from collections.abc import Collection

from jinja2 import Environment, TemplateSyntaxError, nodes

from tailrace.executions import Values
from tailrace_engine.core.behaviour import Doubt, Need
from tailrace_engine.sandbox import Sandbox

_environment = Environment()


class Jinja:
    def __init__(self, source: str, names: Collection[str], sandbox: Sandbox) -> None:
        self._source = source
        self._sandbox = sandbox
        self._parts, self.doubts = None, []
        try:
            self._parts = _substitutions(source, names)
        except TemplateSyntaxError as error:
            self.doubts = [Doubt(f"The Jinja does not parse at its line {error.lineno}: {error.message}")]
        except (RecursionError, ValueError):
            self.doubts = [Doubt("The Jinja nests too deeply, or has a number that is too long")]
        self.needs = [Need("sandbox", "jinja")] if self._parts is None else []

    def fill(self, variables: Values) -> str:
        """Only for a template without needs."""
        return "".join([str(variables[text]) if is_name else text for is_name, text in self._parts or ()])

    async def render(self, variables: Values) -> str:
        return await self._sandbox.render(self._source, variables) if self.needs else self.fill(variables)


def _substitutions(source: str, names: Collection[str]) -> list[tuple[bool, str]] | None:
    parts = []
    for statement in _environment.parse(source).body:
        for part in statement.nodes if isinstance(statement, nodes.Output) else [statement]:
            if isinstance(part, nodes.TemplateData):
                parts.append((False, part.data))
            elif isinstance(part, nodes.Name) and part.name in names and part.name != "self":
                parts.append((True, part.name))
            else:
                return None
    return parts
