"""Tools of the catalogue, with the parameters that the app's author has fixed."""

from __future__ import annotations

import itertools
import json
import re
from contextlib import AsyncExitStack

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, Tool
from tailrace.strategies.context import Observation
from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace_agents.catalog import Catalog
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import ExecutionContext

_HEAD_CHARACTERS, _TAIL_CHARACTERS = 48_000, 16_000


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
            for described in await self._catalog.describe(binding.provider, binding.name):
                name = _free_name(described.name.name, context)
                context.tools[name] = self._tool(name, described, binding)

    def _tool(self, name: str, described: pb.Tool, binding: Binding) -> Tool:
        offered = [one for one in described.parameters if one.for_model and one.name not in binding.fixed]
        schema = {
            "type": "object",
            "properties": {one.name: json.loads(one.schema_json) for one in offered},
            "required": [one.name for one in offered if one.required],
        }

        async def run(context: Context, arguments: Values) -> Observation:
            # The model sets only what it was offered, whatever else it names.
            arguments = {one.name: arguments[one.name] for one in offered if one.name in arguments} | binding.fixed
            arguments = {key: value for key, value in arguments.items() if value is not None}
            result = await self._catalog.invoke(self._execution, described.name, arguments)
            self._execution.files += result["files"]
            return observe(result)

        origin = described.name.provider, described.name.name
        return Tool(name, binding.description or described.description, schema, run, binding.needs_approval, origin)


def _free_name(name: str, context: Context) -> str:
    """Models take few characters in a name, and two providers may use the same."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60]
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in context.tools)


def observe(result: Values) -> Observation:
    objects = [json.dumps(value, ensure_ascii=False) for value in result["json"]]
    files = [f"The file {file['filename']} was made, and has been given to the user." for file in result["files"]]
    whole = "\n".join(filter(None, [result["text"], *(text for text in objects if text not in result["text"]), *files]))
    if (surplus := len(whole) - _HEAD_CHARACTERS - _TAIL_CHARACTERS) > 0:
        whole = f"{whole[:_HEAD_CHARACTERS]}\n[{surplus:,} characters are left out]\n{whole[-_TAIL_CHARACTERS:]}"
    return Observation(whole or "(no output)", result)
