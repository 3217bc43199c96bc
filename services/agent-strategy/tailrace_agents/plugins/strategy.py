"""A plugin's strategy, as one of ours."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial

import msgspec

from tailrace.executions import Values
from tailrace.strategies import Context, Json, Manifest, Parameter, StrategyError, Variable
from tailrace.tools.v1 import strategies_pb2 as pb
from tailrace.tools.v1.catalog_pb2 import ToolResult
from tailrace.tools.v1.message_pb2 import Owner
from tailrace_agents.catalog import Catalog
from tailrace_agents.layers.conversation import ExecutionContext
from tailrace_agents.plugins.callbacks import Callbacks
from tailrace_agents.plugins.logs import Logs
from tailrace_agents.plugins.parameters import as_in_dify
from tailrace_agents.plugins.remote import Plugins, Stream, write
from tailrace_models import Models


class PluginStrategy:
    execution: ExecutionContext
    """Set before it is invoked."""

    def __init__(self, manifest: Manifest, *, plugins: Plugins, catalog: Catalog, models: Models) -> None:
        self._manifest = manifest
        self._plugins = plugins
        self._catalog = catalog
        self._models = models
        # Each with the entries of the plugin's log that were open when it came.
        self._asked: asyncio.Queue[tuple[pb.Callback, list[str]] | None] = asyncio.Queue()

    def get_parameters(self) -> Sequence[Parameter]:
        return self._manifest.parameters

    async def invoke(self, parameters: Values, context: Context) -> AsyncIterator[str | Json | Variable]:
        logs = Logs(self.execution.caller.log)
        async with self._plugins.run(await self._start(parameters, context)) as stream:
            answering = asyncio.create_task(self._answer(stream, context, logs))
            try:
                async for response in stream:
                    match response.WhichOneof("kind"):
                        case "text":
                            yield response.text
                        case "log_json":
                            logs.add(response.log_json)
                        case "callback":
                            self._asked.put_nowait((response.callback, logs.open))
                        case "failure":
                            raise StrategyError(f"{response.failure.type}: {response.failure.message}")
                        case "result":
                            # A reply that the plugin has stopped reading costs all the same.
                            self._asked.put_nowait(None)
                            await answering
                            logs.close()
                            for output in self._outputs(response.result):
                                yield output
                            return
            finally:
                answering.cancel()
        raise StrategyError("tool-execution ended the call without a result.")

    async def _start(self, parameters: Values, context: Context) -> pb.StrategyStart:
        manifest, ids = self._manifest, self.execution.ids
        return pb.StrategyStart(
            plugin=manifest.identity.plugin,
            strategy=manifest.identity.name,
            parameters_json=msgspec.json.encode(
                await as_in_dify(manifest.parameters, parameters, context, self._models)
            ),
            owner=Owner(app_id=ids.app_id, user=ids.user),
            conversation_id=ids.workspace,
        )

    async def _answer(self, stream: Stream, context: Context, logs: Logs) -> None:
        """One at a time, so that a plugin's threads ask in the same order in a replay."""
        plugin = self._manifest.identity.plugin
        callbacks = Callbacks(plugin, context, self.execution, self._plugins, self._catalog, self._models)
        while asked := await self._asked.get():
            callback, open_entries = asked
            context.logs_calls = not open_entries  # Otherwise the plugin tells of the call itself.
            end = ""
            try:
                async for item in callbacks.answer(callback, partial(logs.spend, open_entries)):
                    reply = pb.CallbackReply(id=callback.id, item_json=msgspec.json.encode(item))
                    await write(stream, pb.RunStrategyRequest(reply=reply))
            except Exception as error:  # It is raised in the plugin, which may catch it.
                end = str(error) or type(error).__name__
            await write(stream, pb.RunStrategyRequest(reply=pb.CallbackReply(id=callback.id, end=end)))

    def _outputs(self, result: ToolResult) -> Iterator[Json | Variable]:
        self.execution.files += msgspec.json.decode(result.files_json)
        yield from map(Json, msgspec.json.decode(result.json))
        yield from (Variable(name, value) for name, value in msgspec.json.decode(result.variables_json).items())
