"""The apps that are measured. Each takes the input `value`, and gives it back."""

import json
from itertools import pairwise

MODEL = {"provider": "openai", "name": "gpt-4o-mini", "mode": "chat"}
_START = {
    "type": "start",
    "variables": [{"variable": "value", "label": "Value", "type": "text-input", "required": True}],
}


def chain(nodes):
    """A start, aggregators that each pass the value on, and an end."""
    ids = [f"n{index}" for index in range(nodes)]
    selectors = [[ids[0], "value"], *([node, "output"] for node in ids[1:-1])]
    data = [_START, *map(_pass_on, selectors[:-1]), _end(value=selectors[-1])]
    return _app(dict(zip(ids, data, strict=True)))


def iteration(items):
    listed = [{"id": "items", "name": "items", "value_type": "array[number]", "value": list(range(items))}]
    over = {"iterator_selector": ["conversation", "items"], "output_selector": ["inner", "output"]}
    end = _end(value=["start", "value"], made=["rounds", "output"])
    return _rounds("iteration", over, _pass_on(["rounds", "item"]), end, conversation_variables=listed)


def loop(rounds):
    counter = [{"label": "count", "var_type": "number", "value_type": "constant", "value": "0"}]
    settings = {"loop_count": rounds, "loop_variables": counter, "break_conditions": [], "logical_operator": "and"}
    item = {"variable_selector": ["rounds", "count"], "operation": "+=", "input_type": "constant", "value": 1}
    end = _end(value=["start", "value"], made=["rounds", "count"])
    return _rounds("loop", settings, {"type": "assigner", "version": "2", "items": [item]}, end)


def branches(count):
    """Each if-else may go through a node or past it, so the paths to the answer double at each."""
    condition = {"variable_selector": ["start", "value"], "comparison_operator": "not empty"}
    choice = {"type": "if-else", "cases": [{"case_id": "true", "logical_operator": "and", "conditions": [condition]}]}
    data, edges = {"start": _START}, [("start", "source", "if0")]
    for index in range(count):
        here, optional, following = f"if{index}", f"optional{index}", f"if{index + 1}"
        data |= {here: choice, optional: _pass_on(["start", "value"])}
        edges += [(here, "true", optional), (optional, "source", following), (here, "false", following)]
    return _app(data | {f"if{count}": {"type": "answer", "answer": "{{#start.value#}}"}}, edges, "advanced-chat")


def talker():
    llm = {"type": "llm", "model": MODEL, "prompt_template": [{"role": "user", "text": "{{#start.value#}}"}]}
    data = {"start": _START, "llm": llm, "answer": {"type": "answer", "answer": "{{#llm.text#}}"}}
    return _app(data, mode="advanced-chat")


def tool_calls(count):
    """One after another, of a tool that takes next to no time itself."""
    parameters = {name: {"type": "constant", "value": 2} for name in ("year", "month", "day")}
    call = {"type": "tool", "provider_id": "time", "tool_name": "weekday", "tool_parameters": parameters}
    calls = {f"call{index}": call for index in range(count)}
    return _app({"start": _START, **calls, "end": _end(value=["start", "value"])})


def agent():
    """An agent node with one built-in tool. The end gives back the input, after what the agent said."""
    parameters = {
        "model": MODEL | {"model": MODEL["name"]},
        "query": "{{#start.value#}}",
        "tools": [{"enabled": True, "provider_name": "time", "tool_name": "weekday"}],
    }
    settings = {
        "type": "agent",
        "agent_strategy_provider_name": "langgenius/agent/agent",
        "agent_strategy_name": "function_calling",
        "agent_parameters": {name: {"type": "constant", "value": value} for name, value in parameters.items()},
    }
    return _app({"start": _START, "agent": settings, "end": _end(said=["agent", "text"], value=["start", "value"])})


def _pass_on(selector):
    return {"type": "variable-aggregator", "variables": [selector], "output_type": "string"}


def _end(**outputs):
    return {"type": "end", "outputs": [{"variable": name, "value_selector": path} for name, path in outputs.items()]}


def _rounds(kind, settings, inner, end, **workflow):
    inside = {f"{kind}_id": "rounds"}
    data = {
        "start": _START,
        "rounds": {"type": kind, "start_node_id": "first", **settings},
        "first": {"type": f"{kind}-start", **inside},
        "inner": inner | inside,
        "end": end,
    }
    edges = [("start", "source", "rounds"), ("first", "source", "inner"), ("rounds", "source", "end")]
    return _app(data, edges, **workflow)


def _app(data, edges=None, mode="workflow", **workflow):
    edges = edges or [(source, "source", target) for source, target in pairwise(data)]
    graph = {
        "nodes": [{"id": node, "data": {"title": node, **settings}} for node, settings in data.items()],
        "edges": [dict(zip(("source", "sourceHandle", "target"), edge, strict=True)) for edge in edges],
    }
    file = {"kind": "app", "version": "0.6.0", "app": {"name": "bench", "mode": mode}}
    return json.dumps(file | {"workflow": {"graph": graph, **workflow}}).encode()
