"""An app as a tool. Its inputs are the parameters, and the engine runs it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tailrace.tools.v1.catalog_pb2 import ChildApp
from tailrace_tools.catalog.source import Source
from tailrace_tools.catalog.tool import Parameter, Tool
from tailrace_tools.errors import ToolError

_TYPES = {"number": "number", "checkbox": "boolean", "json_object": "object"}


class Config(Struct, forbid_unknown_fields=True):
    app: str = ""
    """The id of an app of the server's, of which the content is the current file."""
    description: str = ""


class AppTool:
    def __init__(self, tool: Tool) -> None:
        self._tool = tool

    async def tools(self) -> Sequence[Tool]:
        return [self._tool]

    async def aclose(self) -> None:
        pass


async def open_app(source: Source, content: bytes) -> AppTool:
    return AppTool(await asyncio.to_thread(_tool, source.name, source.config_as(Config), content))


def _tool(name: str, config: Config, content: bytes) -> Tool:
    from tailrace_dsl import InvalidApp, load_app  # Most installations have no such source.

    try:
        app = load_app(content)
    except InvalidApp as error:
        problem = error.problems[0]
        raise ToolError("InvalidSource", f"Line {problem.line}: {problem.message}. {problem.fix}") from None
    declared = [one for node in app.graph.nodes if node.type == "start" for one in node.data.get("variables") or ()]
    parameters = [_parameter(one) for one in declared if isinstance(one, dict) and one.get("variable")]
    if app.mode not in ("workflow", "completion") and all(one.name != "query" for one in parameters):
        parameters.append(Parameter("query", {"type": "string", "description": "The message."}, required=True))
    child = ChildApp(name=name, app_id=config.app) if config.app else ChildApp(name=name, source=content)
    return Tool(name, config.description or app.description or app.name, parameters, child, aliases="*")


def _parameter(declared: dict[str, Any]) -> Parameter:
    name, kind = str(declared["variable"]), declared.get("type")
    schema: dict[str, Any] = {"description": str(declared.get("hint") or declared.get("label") or name)}
    if kind in ("file", "file-list"):
        return Parameter(name, schema, for_model=False)
    schema["type"] = _TYPES.get(str(kind), "string")
    if kind == "select":
        schema["enum"] = list(map(str, declared.get("options") or ()))
    return Parameter(name, schema, bool(declared.get("required")))
