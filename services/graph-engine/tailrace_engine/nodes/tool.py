"""tool: fills in a tool's arguments, and calls it in tool-execution."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from pydantic import BeforeValidator, Field

from tailrace.executions import Outcome, Values
from tailrace.tools.v1.catalog_pb2 import ToolName
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import Call, Need, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template
from tailrace_engine.tools import Tools


class Variable(Shape):
    type: Literal["variable"]
    value: Selector = NOTHING


class Written(Shape):
    type: Literal["constant", "mixed", "bare"]
    value: Any = None


def _typed(entry: Any) -> Any:
    """Older files hold bare values, which may be objects themselves."""
    if isinstance(entry, dict) and entry.get("type") in ("constant", "mixed", "variable"):
        return entry
    return {"type": "bare", "value": entry}


Entry = Annotated[Variable | Written, Field(discriminator="type"), BeforeValidator(_typed)]


class Config(Shape):
    provider_type: Text = "builtin"
    provider_id: Text = ""
    provider_name: Text = ""
    tool_name: Text = ""
    tool_parameters: dict[Text, Entry] = {}
    tool_configurations: dict[Text, Entry] = {}

    @property
    def provider(self) -> str:
        """Authors name their own providers freely, and one called `time` is not Dify's."""
        if self.provider_type in ("api", "workflow", "mcp"):
            return f"{self.provider_type}:{self.provider_name or self.provider_id}"
        return self.provider_id or self.provider_name


class Arguments:
    def __init__(self, entries: dict[str, Variable | Written]) -> None:
        self._selectors = {name: entry.value for name, entry in entries.items() if isinstance(entry, Variable)}
        self._values = {name: entry.value for name, entry in entries.items() if isinstance(entry, Written)}
        self._templates = {
            name: Template(value)
            for name, value in self._values.items()
            if isinstance(value, str) and entries[name].type != "bare"
        }

    def fill(self, scope: Scope) -> Values:
        """What is null or missing is left out: the tool knows whether it is required."""
        texts = {name: template.render(scope) for name, template in self._templates.items()}
        values = self._values | texts | scope.read(self._selectors)
        return {name: value for name, value in values.items() if value is not None}


class Tool(Waiting):
    has_effects = True

    def __init__(self, config: Config, *, tools: Tools) -> None:
        self.needs = [Need("tool", f"{config.provider}/{config.tool_name}")]
        self._name = ToolName(provider=config.provider, name=config.tool_name)
        self._parameters = Arguments(config.tool_parameters)
        self._settings = Arguments(config.tool_configurations)
        self._tools = tools

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        inputs = self._parameters.fill(scope)  # Settings are not shown, as they may hold a key.
        with keeping(Outcome(inputs=inputs)):
            arguments = inputs | self._settings.fill(scope)
            result = await self._tools.invoke(call.owner, self._name, arguments, call.idempotency_key)
        files, objects = (msgspec.json.decode(part or b"[]") for part in (result.files_json, result.json))
        return Outcome({"text": result.text, "files": files, "json": objects or [{"data": []}]}, inputs)
