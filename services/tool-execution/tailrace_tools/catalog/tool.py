"""What a tool is, and what a source of tools implements."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tailrace.files import File
from tailrace_files import Owner


class Parameter(NamedTuple):
    name: str
    schema: Mapping[str, Any]
    """JSON Schema. Its `default` is applied."""
    required: bool = False
    for_model: bool = True


class Call(NamedTuple):
    arguments: Mapping[str, Any]
    """Only the tool's own parameters, each true to its schema."""
    owner: Owner
    idempotency_key: str


class Result(NamedTuple):
    text: str = ""
    json: Sequence[Any] = ()
    files: Sequence[File] = ()


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Sequence[Parameter]
    run: Callable[[Call], Awaitable[Result]]
    """Raises ToolError. It is cancelled when its caller leaves or its time is up."""


class Provider(Protocol):
    async def tools(self, provider: str) -> Sequence[Tool]:
        """Those under this name in an app's file, if any. Raises ToolError, with the fix, if they are out of reach."""
