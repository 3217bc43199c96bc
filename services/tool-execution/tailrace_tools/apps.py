"""An app as a tool. Its inputs are the parameters, and the engine runs it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from tailrace.tools.v1.catalog_pb2 import ChildApp
from tailrace_tools.catalog.source import Source
from tailrace_tools.catalog.tool import Parameter, Tool
from tailrace_tools.errors import ToolError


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
    from tailrace_dsl.inputs import FILE_TYPES, inputs_of

    try:
        app = load_app(content)
    except InvalidApp as error:
        problem = error.problems[0]
        raise ToolError("InvalidSource", f"Line {problem.line}: {problem.message}. {problem.fix}") from None
    parameters = [
        Parameter(one.name, one.schema, for_model=False)
        if one.type in FILE_TYPES
        else Parameter(one.name, one.schema, one.required)
        for one in inputs_of(app.graph)
    ]
    if app.mode not in ("workflow", "completion") and all(one.name != "query" for one in parameters):
        parameters.append(Parameter("query", {"type": "string", "description": "The message."}, required=True))
    child = ChildApp(name=name, app_id=config.app) if config.app else ChildApp(name=name, source=content)
    return Tool(name, config.description or app.description or app.name, parameters, child, aliases="*")
