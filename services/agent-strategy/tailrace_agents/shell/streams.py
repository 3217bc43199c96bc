"""One open stream to sandbox-runtime, which many calls share."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

import grpc
from grpc.aio import AioRpcError, StreamStreamCall

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace.sandbox.v1.workspaces_pb2_grpc import WorkspaceServiceStub
from tailrace_agents.shell.errors import ShellError, WorkspaceLost
from tailrace_agents.shell.jobs import Job
from tailrace_agents.shell.placement import Placement, Wanted
from tailrace_files import StorageUnavailable
from tailrace_rpc.auth import Metadata
from tailrace_rpc.refusals import Refusal

_RELEASE_SECONDS = 5
_CUT_OFF = "The sandbox was cut off, so this may or may not have been done. The workspace's files stay."

Call = StreamStreamCall[pb.LeaseRequest, pb.LeaseResponse]
Requests = asyncio.Queue[pb.LeaseRequest | None]


async def open_stream(placement: Placement, wanted: Wanted, environment: Mapping[str, str]) -> Stream:
    peer = placement.peer

    async def attempt(metadata: Metadata) -> Stream:
        home = await placement.find(wanted)
        opening = pb.OpenWorkspace(workspace_id=home.workspace_id, must_exist=home.exists, environment=environment)
        async with AsyncExitStack() as undo:
            channel = await undo.enter_async_context(peer.connect_to(home.replica))
            call: Call = WorkspaceServiceStub(channel).Lease(metadata=metadata)
            undo.callback(call.cancel)
            with suppress(asyncio.InvalidStateError):  # It has ended, and reading says why.
                await call.write(pb.LeaseRequest(open=opening))
            await call.read()
            await placement.remember(home)
            return Stream(call, undo.pop_all())

    try:
        return await peer.persist(attempt)
    except StorageUnavailable as error:
        raise ShellError(str(error)) from None
    except AioRpcError as error:
        kind = WorkspaceLost if error.code() is grpc.StatusCode.NOT_FOUND else ShellError
        raise kind(Refusal.from_error(error).message) from None


class Stream:
    def __init__(self, call: Call, connection: AsyncExitStack) -> None:
        self.jobs: dict[str, Job] = {}
        self.ended = False
        self._call = call
        self._connection = connection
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
            await self._connection.aclose()
