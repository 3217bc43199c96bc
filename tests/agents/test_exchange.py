import asyncio
from types import SimpleNamespace

import pytest

from tailrace.agents.v1 import service_pb2 as pb
from tailrace_engine.agents import Agents
from tailrace_engine.core.diary import Diary
from tailrace_rpc.channels import Peer
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings


class AsksForAnApp:
    async def Describe(self, request, context):
        return pb.DescribeResponse()

    async def RunAgent(self, requests, context):
        async for _ in requests:
            await context.write(pb.RunAgentResponse(updates=[pb.Update(child=pb.ChildCall(position="1"))]))


async def test_a_fault_in_running_an_app_ends_the_agent(tmp_path):
    async def run_child(*_):
        raise OSError("No space left")

    peer = Peer(f"unix:{tmp_path}/s", "token")
    async with serving(peer.address, [Endpoint(pb.DESCRIPTOR, AsksForAnApp(), "token")], Settings()), peer.channel:
        with pytest.raises(OSError, match="No space left"):
            await asyncio.wait_for(Agents(peer).run(pb.Start(), SimpleNamespace(diary=Diary()), run_child), 20)
