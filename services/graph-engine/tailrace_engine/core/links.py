"""Runs and conversations outlast the links of their files, so they get new ones when they go on or are read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tailrace.executions import Values
from tailrace.files import files_in, is_file

# By the id of the file.
Links = Mapping[str, str]


def relinked(variables: Values, links: Links) -> Values:
    return {name: _relinked(value, links) for name, value in variables.items()}


def _relinked(value: Any, links: Links) -> Any:
    if is_file(value):
        return value | {"url": links.get(str(value.get("related_id")), value.get("url"))}
    return [_relinked(item, links) for item in value] if files_in(value) else value
