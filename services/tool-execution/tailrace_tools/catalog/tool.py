"""What a tool is, and what a source of tools implements."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tailrace.files import File
from tailrace.tools.v1.catalog_pb2 import ChildApp
from tailrace.usage import Usage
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
    spend: Callable[[Usage], None] = lambda usage: None
    """Counts a model call towards the run's quota, whether or not the tool then fails."""
    conversation_id: str = ""


class Result(NamedTuple):
    text: str = ""
    json: Sequence[Any] = ()
    files: Sequence[File] = ()
    variables: Mapping[str, Any] = {}
    """More outputs of a tool node."""


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Sequence[Parameter]
    run: Callable[[Call], Awaitable[Result]] | ChildApp
    """Raises ToolError. It is cancelled when its caller leaves or its time is up. An app is run by the caller."""
    aliases: Collection[str] = ()
    """Other names that it answers to. `*` is any."""
    listed: bool = True
    """Otherwise it answers only to its name, and is not among all the tools of its provider."""


class Provider(Protocol):
    async def tools(self, provider: str) -> Sequence[Tool]:
        """Those under this name in an app's file, if any. Raises ToolError, with the fix, if they are out of reach."""
