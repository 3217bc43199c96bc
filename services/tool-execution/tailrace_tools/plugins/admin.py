"""The gRPC face of plugins, for the operator."""

from __future__ import annotations

from tailrace.tools.v1 import plugins_pb2 as pb
from tailrace_rpc.auth import Context
from tailrace_tools.catalog.admin import refusing
from tailrace_tools.plugins.installed import Installed


class PluginServicer:
    def __init__(self, installed: Installed) -> None:
        self._installed = installed

    async def InstallPlugin(self, request: pb.InstallPluginRequest, context: Context) -> pb.InstallPluginResponse:
        async with (
            refusing(self._installed.ports.settings.tools.seconds),
            self._installed.using(await self._installed.install(request.source)) as plugin,
        ):
            return pb.InstallPluginResponse(plugin=plugin.described())

    async def ListPlugins(self, request: pb.ListPluginsRequest, context: Context) -> pb.ListPluginsResponse:
        return pb.ListPluginsResponse(plugins=await self._installed.each(lambda plugin: plugin.described()))
