"""Serves a fixed set of tools."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace_tools.catalog.tool import Tool


class Builtin:
    def __init__(self, name: str, tools: Sequence[Tool]) -> None:
        self.name = name
        self._spellings = (name, f"langgenius/{name}/{name}")
        self._tools = tools

    async def tools(self, provider: str) -> Sequence[Tool]:
        return self._tools if provider in self._spellings else ()
