"""Builds an agent from layers. A request names type ids and configs; backends come only from the providers."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, get_type_hints

import msgspec

from tailrace.agents.v1 import service_pb2 as pb
from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError


class Layer:
    """A subclass takes its config, then its dependencies as annotated parameters, then its backends by keyword."""

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        """Add to the agent. What must be released goes on the scope, which is left in reverse, whatever happens."""

    def outputs(self, text: str) -> Values:
        """What it adds to the node's outputs, once the strategy has ended. Raises StrategyError."""
        return {}


@dataclass(frozen=True)
class Provider:
    layer: type[Layer]
    backends: Mapping[str, object] = field(default_factory=dict)


class _Recipe:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        hints = get_type_hints(provider.layer.__init__)
        parameters = inspect.signature(provider.layer).parameters.values()
        config, *dependencies = [one.name for one in parameters if one.kind is not one.KEYWORD_ONLY]
        self.decoder = msgspec.json.Decoder(hints[config])
        self.dependencies: dict[str, type[Layer]] = {name: hints[name] for name in dependencies}


class Compositor:
    def __init__(self) -> None:
        self._recipes: dict[str, _Recipe] = {}

    def register(self, type_id: str, provider: Provider) -> None:
        self._recipes[type_id] = _Recipe(provider)

    def build(self, wanted: Sequence[pb.Layer]) -> list[Layer]:
        """Raises StrategyError. Every config and dependency is checked before any layer is made."""
        checked: dict[str, tuple[_Recipe, Any]] = {}
        for layer in wanted:
            checked[layer.name] = self._check(layer, checked)
        layers: dict[str, Layer] = {}
        for layer in wanted:
            recipe, config = checked[layer.name]
            dependencies = {role: layers[name] for role, name in layer.dependencies.items()}
            make: Any = recipe.provider.layer
            layers[layer.name] = make(config, **dependencies, **recipe.provider.backends)
        return list(layers.values())

    def _check(self, layer: pb.Layer, earlier: Mapping[str, tuple[_Recipe, Any]]) -> tuple[_Recipe, Any]:
        recipe = self._recipes.get(layer.type)
        if recipe is None:
            raise StrategyError(f"No layer of the type {layer.type} is registered.")
        if layer.name in earlier:
            raise StrategyError(f"Two layers are named {layer.name}.")
        if set(layer.dependencies) != set(recipe.dependencies):
            raise StrategyError(f"The layer {layer.name} must name these dependencies: {list(recipe.dependencies)}.")
        for role, kind in recipe.dependencies.items():
            named = earlier.get(layer.dependencies[role])
            if named is None or not issubclass(named[0].provider.layer, kind):
                raise StrategyError(
                    f"The {role} of the layer {layer.name} must be an earlier layer of the class {kind.__name__}."
                )
        try:
            return recipe, recipe.decoder.decode(layer.config_json or b"{}")
        except msgspec.DecodeError as error:
            raise StrategyError(f"The layer {layer.name} has a bad config: {error}") from None
