"""The agent's own skills and files. Those that its prompt mentions are given at once, and the rest on request."""

from __future__ import annotations

from contextlib import AsyncExitStack

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, Tool
from tailrace.strategies.context import ToolError
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import add_instruction


class Asset(Struct):
    kind: str
    name: str
    content: str
    description: str = ""
    mentioned: bool = False


class Config(Struct):
    note: str = ""
    assets: list[Asset] = []


class Assets(Layer):
    def __init__(self, config: Config) -> None:
        self._config = config
        self._on_request = {asset.name: asset for asset in config.assets if not asset.mentioned}

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        add_instruction(context, self._config.note)
        for asset in self._config.assets:
            if asset.mentioned:
                add_instruction(context, f"The {asset.kind} {asset.name}:\n{asset.content}")
        if self._on_request:
            listed = "; ".join(
                f"{asset.name} ({asset.kind}) {asset.description}".strip() for asset in self._on_request.values()
            )
            schema = {
                "type": "object",
                "properties": {"name": {"type": "string", "enum": list(self._on_request)}},
                "required": ["name"],
            }
            context.tools["read_asset"] = Tool(
                "read_asset", f"Gives one of your skills or files: {listed}", schema, self._read
            )

    async def _read(self, context: Context, arguments: Values) -> str:
        if (asset := self._on_request.get(str(arguments.get("name")))) is None:
            raise ToolError(f"name must be one of {list(self._on_request)}.")
        return asset.content
