"""The entries of an agent's `tools` parameter: which tool, and what the author has fixed."""

from __future__ import annotations

from typing import Any

from pydantic import AliasChoices, Field

from tailrace.executions import Values
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.stand_ins import tool_stand_in
from tailrace_engine.bindings import Binder
from tailrace_engine.core.behaviour import Need
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes import tool


class _Extra(Shape):
    description: Text = ""


class Entry(Shape):
    enabled: bool = False
    type: Text = Field("builtin", validation_alias=AliasChoices("type", "provider_type"))
    provider_name: Text = ""
    provider_id: Text = ""
    tool_name: Text = ""
    extra: _Extra = _Extra()
    parameters: dict[Text, Any] = {}
    settings: dict[Text, Any] = {}
    requires_approval: bool = False


class Binding:
    def __init__(self, entry: Entry, binder: Binder) -> None:
        self.entry = entry
        chosen = {name: value for name, value in entry.parameters.items() if not _is_automatic(value)}
        fixed = {name: _unwrapped(value) for name, value in (chosen | entry.settings).items()}
        names = entry.model_dump(include={"provider_name", "provider_id"})
        as_node = {**names, "provider_type": entry.type, "tool_name": entry.tool_name, "tool_parameters": fixed}
        config = tool.Config.model_validate(tool_stand_in(as_node))
        self.provider = binder.local("tool", config.provider)
        self.needs = [
            Need("tool", f"{self.provider}/{entry.tool_name or '*'}"),
            *tool.audio_needs(self.provider, config),
        ]
        self._arguments = tool.Arguments(config.tool_parameters | config.tool_configurations)
        self._hidden = [name for name, value in chosen.items() if value is not None]

    def config(self, scope: Scope) -> Values:
        """A parameter that is fixed at nothing is hidden from the model all the same."""
        return {
            "provider": self.provider,
            "name": self.entry.tool_name,
            "description": self.entry.extra.description,
            "fixed": dict.fromkeys(self._hidden) | self._arguments.fill(scope),
            "needs_approval": self.entry.requires_approval,
        }


def _is_automatic(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("auto", 1))


def _unwrapped(value: Any) -> Any:
    return value["value"] if isinstance(value, dict) and "value" in value and "type" not in value else value
