"""Runs a plugin's tool, and serves its callbacks."""

from __future__ import annotations

import asyncio
from contextvars import ContextVar
from functools import partial

import msgspec

from tailrace.executions import Values
from tailrace.files import files_in
from tailrace.tools.v1.catalog_pb2 import ChildApp, ToolName
from tailrace_tools.catalog.arguments import invalid
from tailrace_tools.catalog.tool import Call, Result
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.callbacks import Callbacks, Give, as_tool_errors
from tailrace_tools.plugins.declaration import DeclaredTool
from tailrace_tools.plugins.fields import FILE_TYPES
from tailrace_tools.plugins.invocation import Invocation
from tailrace_tools.plugins.ports import Ports
from tailrace_tools.plugins.process import Callback

_depth: ContextVar[int] = ContextVar("depth", default=1)


class ToolCall:
    def __init__(self, invocation: Invocation, ports: Ports, call: Call) -> None:
        self._invocation = invocation
        self._ports = ports
        self._call = call
        self._callbacks = Callbacks(invocation.declared, ports, call.spend)
        self._tool_calls = 0

    async def run(self, provider: str, tool: DeclaredTool, credentials: Values) -> Result:
        """Raises ToolError."""
        invocation, call = self._invocation, self._call
        request = {
            "type": "tool",
            "action": "invoke_tool",
            "provider": provider,
            "tool": tool.identity.name,
            "credentials": credentials,
            "tool_parameters": await invocation.lend(_shaped(tool, dict(call.arguments))),
        }
        invocation.process.begin(request, call.owner, call.conversation_id)
        serving: set[asyncio.Task[None]] = set()
        try:
            async for event in invocation.events():
                if isinstance(event, Callback):
                    serving.add(task := asyncio.create_task(self._serve(event)))
                    task.add_done_callback(serving.discard)
            # A reply that the plugin has stopped reading costs all the same, and is counted when it ends.
            await asyncio.gather(*serving)
        finally:
            for task in serving:
                task.cancel()
        return _overridden(invocation.output.result())

    async def _serve(self, callback: Callback) -> None:
        process = self._invocation.process
        give = partial(process.give, callback.id)
        try:
            if callback.type == "tool":
                with as_tool_errors():
                    await self._call_tool(callback.request, give)
            else:
                await self._callbacks.serve(callback.type, callback.request, give)
        except ToolError as error:
            process.finish(callback.id, str(error))
        else:
            process.finish(callback.id)

    async def _call_tool(self, request: Values, give: Give) -> None:
        if _depth.get() >= (most := self._ports.settings.tools.depth):
            raise ToolError("TooDeep", f"Plugins' tools call each other more than {most} deep (tools.depth).")
        _depth.set(_depth.get() + 1)
        self._tool_calls += 1
        call, key = self._call, f"{self._call.idempotency_key}-{self._tool_calls}"
        name, arguments = ToolName(provider=request["provider"], name=request["tool"]), request["tool_parameters"]
        result = await self._ports.catalog.call(
            name, msgspec.json.encode(arguments), call.owner, key, call.spend, call.conversation_id
        )
        if isinstance(result, ChildApp):
            raise ToolError("NotServed", f"{name.provider} is an app, which a plugin's tool cannot call.")
        if result.text:
            give({"type": "text", "message": {"text": result.text}})
        for value in result.json:
            whole = value if isinstance(value, dict | list) else {"result": value}
            give({"type": "json", "message": {"json_object": whole}})
        for variable, value in result.variables.items():
            give({"type": "variable", "message": {"variable_name": variable, "variable_value": value}})
        for file in result.files:
            link = (await self._invocation.files.lend(file))["url"]
            meta = {"mime_type": file["mime_type"], "filename": file["filename"]}
            give({"type": "image_link" if file["type"] == "image" else "link", "message": {"text": link}, "meta": meta})


def _overridden(result: Result) -> Result:
    """In Dify, a variable wins over the output of the same name."""
    text, objects = result.variables.get("text"), result.variables.get("json")
    return result._replace(
        text=text if isinstance(text, str) else result.text, json=objects if isinstance(objects, list) else result.json
    )


def _shaped(tool: DeclaredTool, arguments: Values) -> Values:
    """As in Dify, a file may be given for a list of files, and a list of one for a file."""
    for declared in tool.parameters:
        name = declared.name
        if declared.type in FILE_TYPES and (given := arguments.pop(name, None)) is not None:
            files = files_in(given)
            if (given and not files) or (declared.type == "file" and len(files) > 1):
                raise invalid(name, "must be one file" if declared.type == "file" else "must be files")
            if files:
                arguments[name] = files[0] if declared.type == "file" else files
            elif declared.required:
                raise invalid(name, "is required")
        elif declared.form != "llm" and declared.type in ("string", "secret-input", "select", "boolean"):
            # Dify gives every setting a value, and plugins count on that.
            arguments.setdefault(name, False if declared.type == "boolean" else "")
    return arguments
