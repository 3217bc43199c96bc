"""Rewrites the shapes that older versions of Dify exported, so that nothing else has to know them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tailrace_dsl.app import Node
from tailrace_dsl.stand_ins import agent_stand_in, tool_stand_in

Data = dict[str, Any]


def modernise(nodes: list[Node]) -> None:
    start_ids = [node.id for node in nodes if node.type == "start"]
    for node in nodes:
        if node.type == "variable-assigner":  # The aggregator's first name.
            node.type = "variable-aggregator"
        for start_id in start_ids[:1]:
            node.data = _read_sys_directly(node.data, start_id)
        if node.type in _REWRITES:
            node.data = _REWRITES[node.type](node.data)


def _read_sys_directly(value: Any, start_id: str) -> Any:
    """System variables used to be outputs of the start node."""
    if isinstance(value, str):
        return value.replace(f"{{{{#{start_id}.sys.", "{{#sys.")
    if isinstance(value, dict):
        return {key: _read_sys_directly(item, start_id) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) >= 2 and isinstance(value[1], str) and value[1].startswith("sys.") and str(value[0]) == start_id:
        return [*value[1].split("."), *value[2:]]
    return [_read_sys_directly(item, start_id) for item in value]


def _if_else(data: Data) -> Data:
    if data.get("cases") or not data.get("conditions"):
        return data
    case = {"case_id": "true", "logical_operator": data.get("logical_operator"), "conditions": data["conditions"]}
    return data | {"cases": [case]}


def _assigner(data: Data) -> Data:
    if "items" in data or "assigned_variable_selector" not in data:
        return data
    item = {
        "variable_selector": data["assigned_variable_selector"],
        "operation": data.get("write_mode"),
        "input_type": "variable",
        "value": data.get("input_variable_selector"),
    }
    return data | {"version": "2", "items": [item]}


def _llm(data: Data) -> Data:
    """A completion model has one text where a chat model has messages."""
    prompt = data.get("prompt_template")
    return (
        data | {"prompt_template": [prompt | {"role": "user"}], "completion": True}
        if isinstance(prompt, dict)
        else data
    )


_REWRITES: dict[str, Callable[[Data], Data]] = {
    "if-else": _if_else,
    "assigner": _assigner,
    "llm": _llm,
    "tool": tool_stand_in,
    "agent": agent_stand_in,
}
