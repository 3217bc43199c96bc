"""The apps that are measured."""

import json
from itertools import pairwise


def chain(nodes):
    """A start, aggregators that each pass the value on, and an end."""
    ids = [f"n{index}" for index in range(nodes)]
    selectors = [[ids[0], "value"], *([node, "output"] for node in ids[1:-1])]
    data = [
        {"type": "start", "variables": [{"variable": "value", "type": "text-input", "required": True}]},
        *({"type": "variable-aggregator", "variables": [selector]} for selector in selectors[:-1]),
        {"type": "end", "outputs": [{"variable": "value", "value_selector": selectors[-1]}]},
    ]
    return _workflow(dict(zip(ids, data, strict=True)))


def agent():
    """An agent node with one built-in tool. The end gives back the input, after what the agent said."""
    parameters = {
        "model": {"provider": "openai", "model": "gpt-4o-mini"},
        "query": "{{#start.value#}}",
        "tools": [{"enabled": True, "provider_name": "time", "tool_name": "weekday"}],
    }
    outputs = {"said": ["agent", "text"], "value": ["start", "value"]}
    data = {
        "start": {"variables": [{"variable": "value", "type": "text-input"}]},
        "agent": {
            "agent_strategy_provider_name": "langgenius/agent/agent",
            "agent_strategy_name": "function_calling",
            "agent_parameters": {name: {"type": "constant", "value": value} for name, value in parameters.items()},
        },
        "end": {"outputs": [{"variable": name, "value_selector": selector} for name, selector in outputs.items()]},
    }
    return _workflow({kind: {"type": kind, **settings} for kind, settings in data.items()})


def _workflow(data):
    graph = {
        "nodes": [{"id": node, "data": settings} for node, settings in data.items()],
        "edges": [{"source": source, "target": target} for source, target in pairwise(data)],
    }
    return json.dumps({"app": {"name": "bench", "mode": "workflow"}, "workflow": {"graph": graph}}).encode()
