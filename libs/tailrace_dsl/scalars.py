"""What a scalar of YAML stands for. It is only ever what JSON can hold: a date or a bare `=` stays text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.resolver import BaseResolver, Resolver

TAG = "tag:yaml.org,2002:"
JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$")
# A number as JSON writes it, which PyYAML would take for text.
EXPONENT = re.compile(r"^-?\d+(\.\d+)?e[-+]\d+$")


class Exported(Resolver):
    """For files that PyYAML wrote."""


class Handwritten(BaseResolver):
    """For files that people write. `no`, `007` and `12:30` are text."""


Exported.add_implicit_resolver(TAG + "float", EXPONENT, list("-0123456789"))
for _name, _pattern in {
    "null": "(~|null|Null|NULL|)$",
    "bool": "(true|True|TRUE|false|False|FALSE)$",
    "int": "-?(0|[1-9][0-9]*)$",
    "float": JSON_NUMBER.pattern,
}.items():
    Handwritten.add_implicit_resolver(TAG + _name, re.compile(_pattern), None)

_SAFE = SafeConstructor()


def _printable_int(node: yaml.ScalarNode) -> int:
    """Python limits the digits of a decimal number, and of no other."""
    return int(str(_SAFE.construct_yaml_int(node)))


def _finite_float(node: yaml.ScalarNode) -> float | str:
    number = _SAFE.construct_yaml_float(node)
    return number if math.isfinite(number) else str(node.value)


_BUILDERS: dict[str, Callable[[yaml.ScalarNode], Any]] = {
    TAG + "null": _SAFE.construct_yaml_null,
    TAG + "bool": _SAFE.construct_yaml_bool,
    TAG + "int": _printable_int,
    TAG + "float": _finite_float,
    **{TAG + name: _SAFE.construct_scalar for name in ("str", "timestamp", "value", "binary", "merge")},
}


def scalar(text: str, tag: str) -> Any:
    """Raises LookupError or ValueError if the text cannot have that tag."""
    return _BUILDERS[tag](yaml.ScalarNode(tag, text))
