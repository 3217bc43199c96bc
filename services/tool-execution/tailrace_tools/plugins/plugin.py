"""One revision of an installed plugin."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from msgspec import Struct

from tailrace.tools.v1 import plugins_pb2 as pb
from tailrace_files import Owner
from tailrace_tools.catalog.catalog import described
from tailrace_tools.catalog.credentials import masked_result
from tailrace_tools.catalog.source import Source
from tailrace_tools.catalog.tool import Call, Result, Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.credentials import Credentials
from tailrace_tools.plugins.declaration import DeclaredTool, read_declaration
from tailrace_tools.plugins.invocation import Invocation
from tailrace_tools.plugins.package import Package
from tailrace_tools.plugins.pool import Pool
from tailrace_tools.plugins.ports import Ports
from tailrace_tools.plugins.process import Process
from tailrace_tools.plugins.tool_call import ToolCall

_OPERATOR = Owner("", "operator")


class Config(Struct, forbid_unknown_fields=True):
    credentials: dict[str, Any] = {}


class Plugin:
    """Its methods raise ToolError."""

    def __init__(self, ports: Ports, source: Source, content: bytes) -> None:
        self.package = Package(content)
        self.declared = read_declaration(self.package)
        if source.name != self.declared.name:
            raise ToolError("InvalidSource", f"The plugin's name is {self.declared.name}, and not {source.name}.")
        self._ports = ports
        self._stated = source.config_as(Config).credentials
        self._credentials = Credentials(self.declared.credentials, self._stated)
        self._pool = Pool(self._start, ports.settings.plugins)
        self._tools = [self._tool(provider, tool) for provider, tool in self.declared.tools]

    async def tools(self) -> Sequence[Tool]:
        if not self._tools:
            raise ToolError("ToolNotFound", f"The plugin {self.declared.name} has only agent strategies.")
        if missing := self._credentials.missing:
            command = f"tailrace plugins credentials {self.declared.name} {' '.join(f'{n}=VALUE' for n in missing)}"
            raise ToolError("MissingCredentials", f"Give the plugin its credentials with `{command}`.")
        return self._tools

    async def vet(self, before: Mapping[str, Any], is_changed: bool) -> tuple[Mapping[str, Any], Sequence[Tool]]:
        """Credentials that are not named stay as they are, since no one can read them back to send them again."""
        earlier = Credentials(self.declared.credentials, before.get("credentials", {}))
        self._credentials = earlier.changed(self._stated if is_changed else {})
        await self._ask({"type": "none", "action": "none"})  # It has started if it ends a call that it does not know.
        if is_changed and self._credentials.given and not self._credentials.missing:
            for provider in dict(self.declared.tools):
                await self._validate(provider)
        return {"credentials": self._credentials.given}, self._tools

    @asynccontextmanager
    async def invocation(self, owner: Owner) -> AsyncIterator[Invocation]:
        try:
            async with self._pool.process() as process:
                invocation = Invocation(self.declared, self._ports, process, owner)
                with invocation.files:
                    yield invocation
        except ToolError as error:
            raise ToolError(error.failure.type, self._credentials.masked(str(error))) from None

    def described(self) -> pb.Plugin:
        name, manifest = self.declared.name, self.declared.manifest
        strategies = [
            pb.PluginStrategy(
                provider=one.identity.provider,
                name=one.identity.name,
                label=one.identity.label["en_US"],
                description=one.description["en_US"],
            )
            for one in self.declared.strategies
        ]
        return pb.Plugin(
            name=name,
            **manifest.model_dump(include={"version", "label", "description"}),
            tools=[described(name, tool) for tool in self._tools],
            strategies=strategies,
            credentials=self._credentials.described(),
        )

    async def aclose(self) -> None:
        await self._pool.aclose()

    def _tool(self, provider: str, tool: DeclaredTool) -> Tool:
        parameters = [one.parameter() for one in tool.parameters]
        description = tool.description.llm or tool.description.human
        return Tool(tool.identity.name, description, parameters, partial(self._run, provider, tool))

    async def _run(self, provider: str, tool: DeclaredTool, call: Call) -> Result:
        async with self.invocation(call.owner) as invocation:
            result = await ToolCall(invocation, self._ports, call).run(provider, tool, self._credentials.values)
        return masked_result(result, self._credentials.secrets)

    async def _start(self) -> Process:
        runner = self.declared.manifest.meta.runner
        build = await self._ports.builds.use(self.package, runner.version)
        return await Process.start(self.declared.name, build, runner.entrypoint, self._ports.settings)

    async def _validate(self, provider: str) -> None:
        request = {"type": "tool", "action": "validate_tool_credentials", "provider": provider}
        try:
            await self._ask(request | {"credentials": self._credentials.values})
        except ToolError as error:
            if error.failure.type != "NotImplementedError":
                raise ToolError("InvalidSource", f"The plugin refuses these credentials: {error}") from None

    async def _ask(self, request: dict[str, Any]) -> None:
        async with self.invocation(_OPERATOR) as invocation:
            invocation.process.begin(request, _OPERATOR)
            while await invocation.process.read():
                pass
