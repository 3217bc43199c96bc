"""Stands for a node type of Dify's that has no row. Its needs are never met, so its app imports and does not run."""

from __future__ import annotations

from tailrace_dsl import Node
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Behaviour, Need


class Config(Shape):
    dataset_ids: list[Text] = []


class Unsupported(Behaviour):
    def __init__(self, config: Config, *, node: Node) -> None:
        self.needs = [Need("dataset", dataset_id) for dataset_id in config.dataset_ids] or [Need("node", node.type)]
