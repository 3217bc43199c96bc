"""The gRPC face of plugins' strategies, for agent-strategy."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import msgspec

from tailrace.executions import Values
from tailrace.tools.v1 import strategies_pb2 as pb
from tailrace.tools.v1.catalog_pb2 import ToolResult
from tailrace.usage import Usage
from tailrace_files import Owner
from tailrace_rpc.auth import Context
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.installed import Installed

if TYPE_CHECKING:
    from tailrace_tools.plugins.strategy_run import StrategyRun


class StrategyServicer:
    def __init__(self, installed: Installed) -> None:
        self._installed = installed
        self._ports = installed.ports

    async def ListStrategies(self, request: pb.ListStrategiesRequest, context: Context) -> pb.ListStrategiesResponse:
        if request.provider:
            try:
                async with self._installed.using(request.provider) as plugin:
                    manifests = plugin.declared.strategies
            except ToolError:
                manifests = []
        else:
            listed = await self._installed.each(lambda plugin: plugin.declared.strategies)
            manifests = [manifest for of_one in listed for manifest in of_one]
        return pb.ListStrategiesResponse(manifests_json=map(msgspec.json.encode, manifests))

    async def RunStrategy(self, requests: AsyncIterator[pb.RunStrategyRequest], context: Context) -> None:
        start = (await anext(requests)).start
        running: asyncio.Future[StrategyRun] = asyncio.get_running_loop().create_future()

        async def listen() -> None:
            async for request in requests:
                (await running).hear(request.reply)

        listening = asyncio.create_task(listen())
        try:
            try:
                last = pb.RunStrategyResponse(result=await self._run(start, running, context))
            except ToolError as error:
                last = pb.RunStrategyResponse(failure=error.failure)
            await context.write(last)
            await listening  # The caller ends the call. A reply that met a closed stream would cost it the result.
        finally:
            listening.cancel()

    async def ServeCallback(self, request: pb.ServeCallbackRequest, context: Context) -> pb.ServeCallbackResponse:
        from tailrace_tools.plugins.callbacks import Callbacks

        callback, response = request.callback, pb.ServeCallbackResponse()
        items: list[Values] = []
        spent: list[Usage] = []
        try:
            async with self._installed.using(request.plugin) as plugin:
                callbacks = Callbacks(plugin.declared, self._ports, spent.append)
                await callbacks.serve(callback.type, msgspec.json.decode(callback.request_json), items.append)
            response.items_json = msgspec.json.encode(items)
        except ToolError as error:
            response.failure.CopyFrom(error.failure)
        if spent:
            response.usage_json = msgspec.json.encode(sum(spent, Usage()))
        return response

    async def _run(self, start: pb.StrategyStart, running: asyncio.Future[StrategyRun], stream: Context) -> ToolResult:
        from tailrace_tools.plugins.strategy_run import StrategyRun

        owner = Owner(start.owner.app_id, start.owner.user)
        async with self._installed.using(start.plugin) as plugin, plugin.invocation(owner) as invocation:
            identities = {one.identity.name: one.identity for one in plugin.declared.strategies}
            if start.strategy not in identities:
                raise ToolError("StrategyError", f"The plugin {start.plugin} has no strategy {start.strategy}.")
            running.set_result(run := StrategyRun(invocation, self._ports.settings.tools.seconds))
            result = await run.run(identities[start.strategy], start, stream)
        return self._ports.catalog.encoded(start.strategy, result)
