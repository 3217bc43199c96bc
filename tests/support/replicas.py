"""A real gRPC service that answers with its own address. As a program, it serves the address that it is given."""

import asyncio
import ctypes
import sys
from contextlib import asynccontextmanager

from tailrace.tools.v1 import documents_pb2 as pb
from tailrace.tools.v1.documents_pb2_grpc import DocumentServiceStub
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings

TOKEN = "test-service-token"


class Replica:
    def __init__(self, address):
        self.address, self.holding, self.released = address, asyncio.Event(), asyncio.Event()

    async def ExtractText(self, request, context):
        if request.file_id == "hold":
            self.holding.set()
            await self.released.wait()
        elif request.file_id == "busy":
            ctypes.PyDLL(None).sleep(8)  # It keeps the interpreter's lock too.
        return pb.ExtractTextResponse(text=self.address)


@asynccontextmanager
async def replica(address, public_port=None, **settings):
    servicer = Replica(address)
    endpoints = [Endpoint(pb.DESCRIPTOR, servicer, TOKEN)]
    async with serving(address, endpoints, Settings(**settings), public_port=public_port) as servicer.server:
        yield servicer


async def ask(peer, what=""):
    """Once, with no second try."""
    call = DocumentServiceStub(peer.channel).ExtractText
    return (await call(pb.ExtractTextRequest(file_id=what), metadata=peer.metadata())).text


async def reaches(peer, *addresses):
    """Returns when ten calls in a row have been answered, and by exactly these."""
    async with asyncio.timeout(30):
        while set(await asyncio.gather(*(ask(peer) for _ in range(10)), return_exceptions=True)) != set(addresses):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def main(address):
    async with replica(address):
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
