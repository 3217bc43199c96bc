"""Short ways to write agents, and what their models say."""

import json

import yaml

from tests.support.apps import MODEL, node

WEEKDAY = {"year": 2031, "month": 4, "day": 2}


def tool(name, **settings):
    provider, _, tool_name = name.partition("/")
    return {"enabled": True, "provider_name": provider, "tool_name": tool_name, **settings}


def agent(*tools, strategy="langgenius/agent/agent/function_calling", **given):
    provider, _, name = strategy.rpartition("/")
    values = {"model": MODEL | {"model": MODEL["name"]}, "query": "{{#sys.query#}}", "tools": list(tools), **given}
    parameters = {name: {"type": "constant", "value": value} for name, value in values.items()}
    names = {"agent_strategy_provider_name": provider, "agent_strategy_name": name}
    return node("agent", "agent", agent_parameters=parameters, **names)


def agent_app(*tools, **settings):
    config = {"model": MODEL, "agent_mode": {"enabled": True, "tools": list(tools)}, **settings}
    return yaml.safe_dump({"app": {"name": "test", "mode": "agent-chat"}, "model_config": config}).encode()


def package(**soul):
    model = {"plugin_id": "langgenius/openai", "model_provider": "openai", "model": MODEL["name"]}
    return {"agent_packages": {"agent_1": {"schema_version": 1, "soul": {"model": model, **soul}}}}


def packaged_app(**soul):
    file = {"app": {"name": "test", "mode": "agent"}, "agent": {"package_ref": "agent_1"}}
    return yaml.safe_dump(file | package(**soul)).encode()


def calls(name, arguments, index=0):
    """A piece of a scripted reply."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": index, "id": f"call_{name}_{index}", "function": function}]}


def offered(request):
    return {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.get("tools", [])}
