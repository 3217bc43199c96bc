"""One call of a plugin's tool or strategy."""

from __future__ import annotations

from collections.abc import AsyncIterator

from tailrace.executions import Values
from tailrace_files import Owner
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.callbacks import as_tool_errors, permit
from tailrace_tools.plugins.declaration import Declaration
from tailrace_tools.plugins.files import Files
from tailrace_tools.plugins.output import Output
from tailrace_tools.plugins.ports import Ports
from tailrace_tools.plugins.process import Callback, Process


class Invocation:
    def __init__(self, declared: Declaration, ports: Ports, process: Process, owner: Owner) -> None:
        self.declared = declared
        self.process = process
        self.files = Files(ports, owner)
        self.output = Output(declared.name, self.files, ports.settings.limits)

    async def lend(self, parameters: Values) -> Values:
        """Raises ToolError."""
        with as_tool_errors():
            return {name: await self.files.lend(value) for name, value in parameters.items()}

    async def events(self) -> AsyncIterator[str | Values | Callback]:
        """Raises ToolError. Pieces of text, entries of its log, and the permitted callbacks that are left to serve."""
        with as_tool_errors():
            while event := await self.process.read(self.files.with_lasting_links):
                if isinstance(event, Callback):
                    if await self._is_left(event):
                        yield event
                elif text := await self.output.take(event):
                    yield text
                elif event.message["type"] == "log":
                    yield event.message["message"]

    async def _is_left(self, callback: Callback) -> bool:
        try:
            permit(self.declared, callback.type)
        except ToolError as error:
            self.process.finish(callback.id, str(error))
            return False
        request = callback.request
        if callback.type == "upload_file":
            self.process.give(callback.id, {"url": self.files.upload_link(request)})
            self.process.finish(callback.id)
            return False
        if callback.type == "tool":
            request["tool_parameters"] = {name: self.files.own(one) for name, one in request["tool_parameters"].items()}
        await self.files.attach(request)
        return True
