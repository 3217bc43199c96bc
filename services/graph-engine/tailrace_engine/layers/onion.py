"""Calls the hooks of a run's layers, in order, and only those that a layer has overridden."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from tailrace.layers import Layer, Run

log = logging.getLogger(__name__)

LayerFactory = Callable[[Run], Layer]
Hook = Callable[..., None]


class Onion:
    def __init__(self, run: Run, factories: Iterable[LayerFactory]) -> None:
        self._run = run
        layers: list[Layer] = []
        self.call([lambda factory=factory: layers.append(factory(run)) for factory in factories])
        self.before_run = _hooks(layers, "before_run")
        self.before_node = _hooks(layers, "before_node")
        self.on_event = _hooks(layers, "on_event")
        self.on_usage = _hooks(layers, "on_usage")
        self.after_node = _hooks(layers, "after_node")[::-1]
        self.after_run = _hooks(layers, "after_run")[::-1]

    def call(self, hooks: list[Hook], *arguments: Any) -> None:
        for hook in hooks:
            try:
                hook(*arguments)
            except Exception as error:
                # A layer may be a guard, so the run must not go on without it.
                log.exception("A layer failed in run %s", self._run.id)
                self._run.fail(f"A layer failed: {type(error).__name__}: {error}")

    def close(self) -> None:
        """The layers hold the run, and it holds them. Left so, its values would stay until a collection."""
        self.before_run = self.before_node = self.on_event = self.on_usage = self.after_node = self.after_run = []
        del self._run


def _hooks(layers: list[Layer], name: str) -> list[Hook]:
    return [getattr(layer, name) for layer in layers if getattr(type(layer), name) is not getattr(Layer, name)]
