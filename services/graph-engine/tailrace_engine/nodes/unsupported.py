"""Stands for a node type of Dify's that has no row. Its need is never met, so its app imports and does not run."""

from __future__ import annotations

from tailrace_dsl import Node
from tailrace_dsl.fields import Shape
from tailrace_engine.core.behaviour import Behaviour, Need


class Unsupported(Behaviour):
    def __init__(self, config: Shape, *, node: Node) -> None:
        self.needs = [Need("node", node.type)]
