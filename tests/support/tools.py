"""tool-execution in the test's own process, and a client of it."""

import json
from contextlib import asynccontextmanager

from grpc.aio import AioRpcError

from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace.tools.v1.sources_pb2 import PutSourceRequest
from tailrace.tools.v1.sources_pb2_grpc import SourceServiceStub
from tailrace_engine.nodes.tool import outputs_of
from tailrace_engine.tools import Tools
from tailrace_files import Owner, Storage
from tailrace_rpc.channels import Peer
from tailrace_settings import Settings
from tailrace_tools.service import host

OWNER = Owner("app", "ada")


class Failed(Exception):
    pass


class Hosted:
    def __init__(self, peer, settings):
        self.peer, self.storage, self._tools = peer, Storage(settings), Tools(peer)

    async def put(self, name, kind, content=b"", **config):
        """The schemas of each tool's parameters."""
        request = PutSourceRequest(name=name, kind=kind, config_json=json.dumps(config), content=content)
        try:
            tools = (await self.peer.call(SourceServiceStub(self.peer.channel).PutSource, request)).tools
        except AioRpcError as error:
            raise Failed(error.details()) from None
        return {tool.name.name: {one.name: json.loads(one.schema_json) for one in tool.parameters} for tool in tools}

    async def call(self, provider, name, owner=OWNER, /, **arguments):
        """What a tool node would give."""
        response = await self._tools.invoke(owner, pb.ToolName(provider=provider, name=name), arguments, "the-key")
        if response.HasField("failure"):
            raise Failed(f"{response.failure.type}: {response.failure.message}")
        return outputs_of(response.result)

    async def file(self, name, content, owner=OWNER):
        return await self.storage.put(owner, name, "", content)


@asynccontextmanager
async def hosted(folder, **given):
    settings = Settings(data_dir=folder, tools_address=f"unix:{folder}/s", **given)
    peer = Peer(settings.tools_address, settings.secret("service_token"))
    async with host(settings), peer.channel:
        yield Hosted(peer, settings)
