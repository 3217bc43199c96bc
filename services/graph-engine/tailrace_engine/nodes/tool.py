"""tool: fills in a tool's arguments, and calls it in tool-execution."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from pydantic import BeforeValidator, Field

from tailrace.executions import Outcome, Values
from tailrace.tools.v1.catalog_pb2 import ChildApp, InvokeToolResponse, ToolName, ToolResult
from tailrace.usage import Usage
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.bindings import Binder
from tailrace_engine.core.behaviour import Call, Need, NodeError, Resumable, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.argument_templates import ESCAPED, renderer
from tailrace_engine.tools import Tools
from tailrace_models.presets import short_name

if TYPE_CHECKING:
    from tailrace_engine.running.children import Children


class Variable(Shape):
    type: Literal["variable"]
    value: Selector = NOTHING


class Written(Shape):
    type: Literal["constant", "mixed", "bare", "json-template", "url-template", "servers-template"]
    value: Any = None


def _typed(entry: Any) -> Any:
    """Older files hold bare values, which may be objects themselves."""
    if isinstance(entry, dict) and entry.get("type") in ("constant", "mixed", "variable", *ESCAPED):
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
            name: renderer(entries[name].type, value)
            for name, value in self._values.items()
            if isinstance(value, str) and entries[name].type != "bare"
        }

    def fill(self, scope: Scope) -> Values:
        """What is null or missing is left out: the tool knows whether it is required."""
        texts = {name: render(scope) for name, render in self._templates.items()}
        values = self._values | texts | scope.read(self._selectors)
        return {name: value for name, value in values.items() if value is not None}


class Tool(Resumable):
    """It keeps a diary only if its tool is an app that pauses."""

    def __init__(self, config: Config, *, tools: Tools, children: Children, binder: Binder) -> None:
        provider = binder.local("tool", config.provider)
        self.needs = [Need("tool", f"{provider}/{config.tool_name}"), *audio_needs(provider, config)]
        self._name = ToolName(provider=provider, name=config.tool_name)
        self._parameters = Arguments(config.tool_parameters)
        self._settings = Arguments(config.tool_configurations)
        self._tools = tools
        self._children = children

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        # Settings are not shown, as they may hold a key.
        with keeping(Outcome(inputs=self._parameters.fill(scope))) as outcome:
            response = await self._invoke(outcome.inputs | self._settings.fill(scope), scope, call)
            if response.usage_json:
                outcome.usage = msgspec.json.decode(response.usage_json, type=Usage)
            if response.HasField("failure"):
                raise NodeError(response.failure.type, response.failure.message)
            outcome.outputs = outputs_of(response.result)
            return outcome

    async def _invoke(self, arguments: Values, scope: Scope, call: Call) -> InvokeToolResponse:
        if await self._children.is_awaited(call):  # Its source may have been changed or removed since.
            return await self._children.run(ChildApp(), call)
        conversation_id = scope.get(("sys", "conversation_id"), "")
        response = await self._tools.invoke(call.owner, self._name, arguments, call.idempotency_key, conversation_id)
        return await self._children.run(response.child, call) if response.HasField("child") else response


def audio_needs(provider: str, config: Config) -> list[Need]:
    """The model that a file has chosen for speech, as `provider#model`."""
    chosen = (config.tool_parameters | config.tool_configurations).get("model")
    if provider not in ("audio", "langgenius/audio/audio") or chosen is None or str(chosen.value).count("#") != 1:
        return []
    maker, model = str(chosen.value).strip().split("#")
    return [Need("model", f"{short_name(maker)}/{model}")]


def outputs_of(result: ToolResult) -> Values:
    files, objects = (msgspec.json.decode(part or b"[]") for part in (result.files_json, result.json))
    variables: Values = msgspec.json.decode(result.variables_json or b"{}")
    return variables | {"text": result.text, "files": files, "json": objects or [{"data": []}]}
