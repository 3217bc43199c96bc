"""An agent's parameters, in the shapes that Dify gives to a plugin's strategy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tailrace.executions import Values
from tailrace.strategies import Context, Parameter, Tool
from tailrace_models import Models

_ABSENT = {"string": "", "secret-input": "", "select": "", "boolean": False}
_TYPES = {"integer": "number", **{kind: kind for kind in ("number", "boolean", "array", "object")}}


async def as_in_dify(declared: Sequence[Parameter], given: Values, context: Context, models: Models) -> Values:
    parameters: Values = {}
    lists = sum(parameter.type == "array[tools]" for parameter in declared)
    for parameter in declared:
        value = given.get(parameter.name)
        if parameter.type == "array[tools]":
            tools = [tool for tool in context.tools.values() if lists == 1 or _is_listed(tool, value or ())]
            value = list(map(_tool, tools))
        elif parameter.type == "model-selector" and value and value.get("model_type", "llm") == "llm":
            value = await _model(value, context, models)
        parameters[parameter.name] = _ABSENT.get(parameter.type) if value is None else value
    return parameters


def provider_of(tool: Tool) -> tuple[str, str]:
    """Its type and its name."""
    kind, _, name = tool.origin[0].partition(":")
    return (kind, name) if kind in ("api", "mcp", "workflow") else ("builtin", tool.origin[0])


def _is_listed(tool: Tool, entries: Sequence[Values]) -> bool:
    return any(entry.get("tool_name") in ("", tool.origin[1] or tool.name) for entry in entries)


async def _model(chosen: Values, context: Context, models: Models) -> Values:
    settings = (await models.prepare(chosen["provider"], chosen["model"])).settings
    features = ["vision" if kind == "image" else kind for kind in settings.accepts]
    mode = chosen.get("mode") or "chat"
    entity = {
        "model": chosen["model"],
        "label": {"en_US": chosen["model"]},
        "model_type": "llm",
        "features": features + ["tool-call", "multi-tool-call", "stream-tool-call"] * settings.tool_calls,
        "fetch_from": "customizable-model",
        # Told the size of the context, the SDK would download a vocabulary to count tokens with.
        "model_properties": {"mode": mode},
    }
    history = [{"role": message["role"], "content": message["content"]} for message in context.history]
    defaults = {"model_type": "llm", "mode": mode, "completion_params": chosen.get("completion_params") or {}}
    return chosen | defaults | {"entity": entity, "history_prompt_messages": history}


def _tool(tool: Tool) -> Values:
    """Without what the author has fixed. That is added when the tool is called, so the strategy cannot change it."""
    kind, provider = provider_of(tool)
    required = tool.parameters.get("required", ())
    return {
        "identity": {"author": "", "name": tool.name, "label": {"en_US": tool.name}, "provider": provider},
        "description": {"human": {"en_US": tool.description}, "llm": tool.description},
        "parameters": [
            _parameter(name, schema, name in required) for name, schema in tool.parameters.get("properties", {}).items()
        ],
        "provider_type": kind,
        "runtime_parameters": {},
    }


def _parameter(name: str, stated: Any, required: bool) -> Values:
    schema = stated if isinstance(stated, dict) else {}
    description = str(schema.get("description", ""))
    return {
        "name": name,
        "label": {"en_US": name},
        "human_description": {"en_US": description},
        "llm_description": description,
        "type": _TYPES.get(str(schema.get("type")), "string"),
        "form": "llm",
        "required": required,
        "input_schema": schema,
    }
