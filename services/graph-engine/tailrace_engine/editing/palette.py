"""Each node type as an editor offers it. Its form is the JSON Schema of its config, with the hints of palette.yaml."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from tailrace_dsl import Variable
from tailrace_dsl.features import Features
from tailrace_dsl.fields import Shape
from tailrace_dsl.packages import Package
from tailrace_dsl.simple_apps import ModelConfig
from tailrace_engine.compiler import Defaults, StatedRecourse
from tailrace_engine.nodes.comparisons import COMPARISONS, is_one_sided
from tailrace_engine.nodes.conditions import Condition
from tailrace_engine.nodes.table import NODE_TYPES

Data = dict[str, Any]


class Offer(NamedTuple):
    type: str
    label: str
    schema: Data
    blank: Data = {}
    description: str = ""
    group: str = "Other"
    mode: str = ""


class _Workflow(Shape):
    environment_variables: list[Variable] = []
    conversation_variables: list[Variable] = []
    features: Features = Features()


class _Fallible(Defaults, StatedRecourse):
    pass


class _Hinted(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        generated, shape = super().model_schema(schema), schema["cls"]
        generated.pop("description", None)  # A docstring is for maintainers.
        for ancestor in reversed(shape.__mro__):
            hints = _palette()["shapes"].get(f"{ancestor.__module__.rpartition('.')[2]}.{ancestor.__name__}", {})
            for name, hint in hints.items():
                generated["properties"][name] = generated["properties"].get(name, {}) | hint
        if shape is Condition:
            generated["properties"]["comparison_operator"]["enum"] = list(COMPARISONS)
            two_sided = [name for name in COMPARISONS if not is_one_sided(name)]
            generated["properties"]["value"]["x-when"] = {"comparison_operator": two_sided}
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def offers() -> Iterator[Offer]:
    """A type that palette.yaml does not know is offered all the same."""
    known = _palette()["nodes"]
    for name in dict.fromkeys([*(name for name in known if name in NODE_TYPES), *NODE_TYPES]):
        schema = _schema(NODE_TYPES[name].config)
        if NODE_TYPES[name].retries:
            fallible = _schema(_Fallible)
            schema |= {key: schema.get(key, {}) | fallible[key] for key in ("properties", "$defs")}
        yield Offer(name, name.replace("-", " ").capitalize(), schema)._replace(**known.get(name, {}))


def sections() -> Data:
    """The schemas of what a file has outside its graph."""
    shapes = {"workflow": _Workflow, "model_config": ModelConfig, "agent_packages": dict[str, Package]}
    return {name: _schema(shape) for name, shape in shapes.items()}


@functools.cache
def _palette() -> Data:
    return dict(yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.CSafeLoader))


def _schema(shape: Any) -> Data:
    return TypeAdapter(shape).json_schema(schema_generator=_Hinted)
