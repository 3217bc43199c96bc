"""Tools of the catalogue, with the parameters that the app's author has fixed."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
from contextlib import AsyncExitStack

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError, Tool
from tailrace.strategies.context import Observation, ToolError
from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace_agents.catalog import Catalog, Described
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import ExecutionContext

_HEAD_CHARACTERS, _TAIL_CHARACTERS = 48_000, 16_000
_LIST_MCP, _CALL_MCP = (pb.ToolName(provider="mcp", name=f"mcp_sse_{name}") for name in ("list_tools", "call_tool"))


class Binding(Struct):
    provider: str
    name: str = ""
    """Empty stands for every tool of the provider."""
    description: str = ""
    fixed: Values = {}
    needs_approval: bool = False


class Config(Struct):
    tools: list[Binding] = []


class Tools(Layer):
    def __init__(self, config: Config, execution: ExecutionContext, *, catalog: Catalog) -> None:
        self._bindings = config.tools
        self._execution = execution
        self._catalog = catalog

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        for binding in self._bindings:
            if (binding.provider, binding.name) == ("mcp", ""):
                tools = [self._relayed(listed, binding) for listed in await self._list_mcp(binding)]
            else:
                described = await self._catalog.describe(self._execution, binding.provider, binding.name)
                tools = [self._tool(one, binding) for one in described]
            for tool in tools:
                name = free_name(tool.name, context)
                context.tools[name] = dataclasses.replace(tool, name=name)

    async def _list_mcp(self, binding: Binding) -> list[Values]:
        """The tools of the servers that the app names. This is a step, so a resumed agent finds the same ones."""
        try:
            listed: list[Values] = (await self._catalog.invoke(self._execution, _LIST_MCP, binding.fixed))["json"]
        except ToolError as error:
            raise StrategyError(str(error)) from None
        return listed

    def _relayed(self, listed: Values, binding: Binding) -> Tool:
        async def run(context: Context, arguments: Values) -> Observation:
            return await self._observe(_CALL_MCP, binding.fixed | {"tool_name": listed["name"], "arguments": arguments})

        return Tool(listed["name"], listed["description"], listed["parameters"], run, binding.needs_approval)

    def _tool(self, described: Described, binding: Binding) -> Tool:
        offered = {name: one for name, one in described.properties.items() if name not in binding.fixed}
        required = [name for name in described.required if name in offered]
        schema = {"type": "object", "properties": offered, "required": required}

        async def run(context: Context, arguments: Values) -> Observation:
            # The model sets only what it was offered, whatever else it names.
            arguments = {name: arguments[name] for name in offered if name in arguments} | binding.fixed
            arguments = {key: value for key, value in arguments.items() if value is not None}
            return await self._observe(pb.ToolName(provider=binding.provider, name=described.name), arguments)

        description, origin = binding.description or described.description, (binding.provider, described.name)
        return Tool(described.name, description, schema, run, binding.needs_approval, origin)

    async def _observe(self, tool: pb.ToolName, arguments: Values) -> Observation:
        result = await self._catalog.invoke(self._execution, tool, arguments)
        self._execution.files += result["files"]
        return observe(result)


def free_name(name: str, context: Context) -> str:
    """Models take few characters in a name, and two providers may use the same."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60]
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in context.tools)


def _repeats_text(result: Values) -> bool:
    """Many tools give the same JSON twice, spelled in two ways."""
    try:
        first, _ = json.JSONDecoder().raw_decode(result["text"].lstrip())
    except (ValueError, RecursionError):
        return False
    return first in (result["json"], *result["json"][:1])


def observe(result: Values) -> Observation:
    objects = [] if _repeats_text(result) else [json.dumps(value, ensure_ascii=False) for value in result["json"]]
    files = [f"The file {file['filename']} was made, and has been given to the user." for file in result["files"]]
    whole = "\n".join(filter(None, [result["text"], *(text for text in objects if text not in result["text"]), *files]))
    if (surplus := len(whole) - _HEAD_CHARACTERS - _TAIL_CHARACTERS) > 0:
        whole = f"{whole[:_HEAD_CHARACTERS]}\n[{surplus:,} characters are left out]\n{whole[-_TAIL_CHARACTERS:]}"
    return Observation(whole or "(no output)", result)
