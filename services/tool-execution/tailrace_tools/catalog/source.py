"""What a kind of source implements: MCP, OpenAPI, apps and plugins are each one."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import msgspec

from tailrace_tools.catalog.tool import Tool
from tailrace_tools.errors import ToolError

T = TypeVar("T")


class Source(NamedTuple):
    name: str
    kind: str
    revision: str
    """Changes whenever the source does."""
    config: Mapping[str, Any]
    is_readable: bool = True
    """Not if it was stored under another key. It can then only be listed, replaced and removed."""

    def config_as(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.config, shape)
        except msgspec.ValidationError as error:
            raise ToolError("InvalidSource", f"The config of {self.name} is wrong: {error}") from None


class Connection(Protocol):
    """One revision of a source, in use. It is closed when that is replaced or removed, after its last call."""

    async def tools(self) -> Sequence[Tool]:
        """Raises ToolError. It is asked before every call, so it keeps what is slow to find out."""

    async def aclose(self) -> None: ...


@runtime_checkable
class Vetted(Protocol):
    """A connection for which listing its tools is not the test of whether it may be stored."""

    async def vet(self, before: Mapping[str, Any], is_changed: bool) -> tuple[Mapping[str, Any], Sequence[Tool]]:
        """Raises ToolError. Takes the stored config, and whether another was given. Gives the one to store."""


Kind = Callable[[Source, bytes], Awaitable[Connection]]
"""Takes a source and its content. Raises ToolError."""
