"""One open stream to sandbox-runtime, which many calls share."""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress

import grpc
from grpc.aio import AioRpcError, StreamStreamCall

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace.sandbox.v1.workspaces_pb2_grpc import WorkspaceServiceStub
from tailrace_agents.shell.errors import ShellError, WorkspaceLost
from tailrace_agents.shell.jobs import Job
from tailrace_rpc.auth import Metadata
from tailrace_rpc.channels import Peer
from tailrace_rpc.refusals import Refusal

_RELEASE_SECONDS = 5
_CUT_OFF = "The sandbox was cut off, so this may or may not have been done. The workspace's files stay."

Call = StreamStreamCall[pb.LeaseRequest, pb.LeaseResponse]
Requests = asyncio.Queue[pb.LeaseRequest | None]


async def open_stream(peer: Peer, opening: pb.OpenWorkspace) -> Stream:
    async def attempt(metadata: Metadata) -> Stream:
        stub = WorkspaceServiceStub(peer.channel)
        # A write to a stream that was refused hides the status, so a plain call goes first.
        await stub.Describe(pb.WorkspaceServiceDescribeRequest(), metadata=metadata)
        call: Call = stub.Lease(metadata=metadata)
        try:
            with suppress(asyncio.InvalidStateError):  # It has ended, and reading says why.
                await call.write(pb.LeaseRequest(open=opening))
            await call.read()
        except BaseException:
            call.cancel()
            raise
        return Stream(call)

    try:
        return await peer.persist(attempt)
    except AioRpcError as error:
        kind = WorkspaceLost if error.code() is grpc.StatusCode.NOT_FOUND else ShellError
        raise kind(Refusal.from_error(error).message) from None


class Stream:
    def __init__(self, call: Call) -> None:
        self.jobs: dict[str, Job] = {}
        self.ended = False
        self._call = call
        self._requests: Requests = asyncio.Queue()
        self._replies: deque[asyncio.Future[str]] = deque()
        # Cancelling a write would cancel the whole stream, so no caller writes.
        self._writing = asyncio.create_task(self._write())
        self._reading = asyncio.create_task(self._read())

    async def ask(self, request: pb.LeaseRequest) -> None:
        if self.ended:
            raise ShellError(_CUT_OFF)
        reply = asyncio.get_running_loop().create_future()
        self._replies.append(reply)
        self._requests.put_nowait(request)
        if error := await asyncio.shield(reply):
            raise ShellError(error)

    async def close(self) -> None:
        """Waits for the jobs to be dead, so that the next lease does not meet them."""
        try:
            self._requests.put_nowait(None)
            await asyncio.wait([self._reading], timeout=_RELEASE_SECONDS)
        finally:
            self._call.cancel()

    async def _write(self) -> None:
        with suppress(AioRpcError, asyncio.InvalidStateError):  # The reader sees the end too.
            while (request := await self._requests.get()) is not None:
                await self._call.write(request)
            await self._call.done_writing()

    async def _read(self) -> None:
        try:
            with suppress(AioRpcError):
                while isinstance(response := await self._call.read(), pb.LeaseResponse):
                    match response.WhichOneof("event"):
                        case "reply":
                            self._replies.popleft().set_result(response.reply.error)
                        case "output":
                            self.jobs[response.output.job_id].add(response.output.data)
                        case "ended":
                            self.jobs[response.ended.job_id].end(response.ended)
        finally:
            self.ended = True
            self._writing.cancel()
            for reply in self._replies:
                reply.set_result(_CUT_OFF)
            for job in self.jobs.values():
                job.lose()
