"""Dify has three kinds of agent. Each becomes the classic node's settings, with `equipment` for what that lacks."""

from __future__ import annotations

from typing import Any, Literal

from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_dsl.references import Part

Data = dict[str, Any]

AGENT_NODE = "agent"
"""The id of the node in an app that has no graph of its own."""


class KnowledgeSet(Shape):
    name: Text
    datasets: list[Text]
    description: Text = ""
    mode: Literal["generated_query", "user_query", "tool_per_base"] = "generated_query"
    query: Text = ""
    search: Data = {}
    """The settings of a knowledge-retrieval node."""


class Asset(Shape):
    kind: str = "file"
    name: Text
    content: Text | None = None
    """Dify's export leaves it out."""
    description: Text = ""
    mentioned: bool = False


class Secret(Shape):
    type: Literal["variable"] = "variable"
    value: Selector


class Equipment(Shape):
    knowledge: list[KnowledgeSet] = []
    note: Text = ""
    assets: list[Asset] = []
    outputs: Data | None = None
    """A JSON Schema of the declared outputs. Empty if none is declared, and None for a classic agent."""
    output_retries: int = 0
    output_defaults: Data = {}
    shell_if_present: bool = False
    environment: dict[Text, Text] = {}
    secrets: dict[Text, Secret] = {}
    lacking: list[str] = []
    """Settings that are on, and that nothing here provides."""


def agent_data(
    strategy: str, model: Data, instruction: list[Part], query: list[Part], tools: list[Data], rounds: int
) -> Data:
    constants = {"model": model, "tools": tools, "maximum_iterations": rounds}
    parameters = {name: {"type": "constant", "value": value} for name, value in constants.items()}
    parameters |= {"instruction": {"type": "parts", "value": instruction}, "query": {"type": "parts", "value": query}}
    return {
        "agent_strategy_provider_name": "tailrace",  # In Dify too, no plugin runs these.
        "agent_strategy_name": strategy,
        "agent_parameters": parameters | {"files": {"type": "variable", "value": ["sys", "files"]}},
    }


def tool_entry(tool: Data, configured: Any) -> Data:
    """An app lists every parameter of a tool, and leaves blank those that are the model's."""
    values = configured if isinstance(configured, dict) else {}
    return tool | {"settings": {name: {"value": value} for name, value in values.items() if value not in ("", None)}}
