"""Stands for a node type of Dify's that has no row. Its needs are never met, so its app imports and does not run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tailrace_dsl import Node
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Behaviour, Need


class Config(Shape):
    provider_id: Text = ""
    provider_name: Text = ""
    tool_name: Text = ""
    dataset_ids: list[Text] = []
    agent_strategy_provider_name: Text = "dify"
    agent_strategy_name: Text = "agent"
    agent_parameters: dict[str, Any] = {}

    @property
    def tool(self) -> Need:
        return Need("tool", f"{self.provider_name or self.provider_id}/{self.tool_name}")


class Unsupported(Behaviour):
    def __init__(self, config: Config, *, node: Node) -> None:
        self.needs = list(_needs(config, node.type)) or [Need("node", node.type)]


def _needs(config: Config, node_type: str) -> Iterator[Need]:
    yield from (Need("dataset", dataset_id) for dataset_id in config.dataset_ids)
    if node_type == "agent":
        yield Need("strategy", f"{config.agent_strategy_provider_name}/{config.agent_strategy_name}")
        match config.agent_parameters.get("tools"):
            case {"value": list(tools)}:
                yield from (
                    Config.model_validate(tool).tool for tool in tools if isinstance(tool, dict) and tool.get("enabled")
                )
