"""An agent's access to one workspace."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property

from grpc.aio import AioRpcError

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace.sandbox.v1.workspaces_pb2_grpc import WorkspaceServiceStub
from tailrace_agents.shell.errors import ShellError
from tailrace_agents.shell.jobs import Job
from tailrace_agents.shell.placement import Placement, Wanted
from tailrace_agents.shell.redaction import Rule, rules_for
from tailrace_agents.shell.streams import Stream, open_stream
from tailrace_files import Marks
from tailrace_rpc.channels import Peer
from tailrace_settings import Settings

_END_OF_INPUT = "\x04"
_DYING_SECONDS = 5


class Workspaces:
    def __init__(self, peer: Peer, settings: Settings) -> None:
        self._peer = peer
        self._patterns = settings.shell.redact
        self._placement = Placement(peer, Marks(settings), settings.shell.wait_seconds)

    async def why_unavailable(self) -> str:
        """Empty if shells work."""
        describe = WorkspaceServiceStub(self._peer.channel).Describe
        try:
            description = await self._peer.call(describe, pb.WorkspaceServiceDescribeRequest())
        except AioRpcError as error:
            return f"Shells need sandbox-runtime, which answered {error.code().name}. Check TAILRACE_SANDBOX_ADDRESS."
        return description.unavailable

    @asynccontextmanager
    async def lease(
        self,
        workspace_id: str,
        *,
        must_exist: bool,
        environment: Mapping[str, str],
        secrets: Sequence[str],
        replace_lost: bool = False,
    ) -> AsyncIterator[Lease]:
        """Nothing is opened, and no workspace is made, until the lease is used."""
        wanted = Wanted(workspace_id, must_exist, replace_lost)
        lease = Lease(self._placement, wanted, environment, secrets, self._patterns)
        try:
            yield lease
        finally:
            await lease._release()


class Lease:
    """Calls may be concurrent, and raise ShellError. A time-out ends the wait, not the job."""

    def __init__(
        self,
        placement: Placement,
        wanted: Wanted,
        environment: Mapping[str, str],
        secrets: Sequence[str],
        patterns: Sequence[str],
    ) -> None:
        self._placement = placement
        self._wanted = wanted
        self._environment = environment
        self._secrets = secrets
        self._patterns = patterns
        self._stream: Stream | None = None
        self._turn = asyncio.Lock()
        self._jobs: dict[str, Job] = {}
        self._released = False

    async def run(self, script: str, timeout: float = 30) -> str:  # noqa: ASYNC109
        job = Job(self._rules)
        stream = await self._open()
        stream.jobs[job.id] = job
        await stream.ask(pb.LeaseRequest(start=pb.StartJob(job_id=job.id, script=script)))
        self._jobs[job.id] = job
        return await _observe(job, job.done, timeout)

    async def wait(self, job_id: str, timeout: float = 30) -> str:  # noqa: ASYNC109
        job = self._job(job_id)
        return await _observe(job, job.done, timeout)

    async def input(self, job_id: str, text: str, timeout: float = 30) -> str:  # noqa: ASYNC109
        """Adds no newline. As on a terminal, Ctrl-D at the end closes the input."""
        job = self._job(job_id)
        if job.done.is_set():
            raise ShellError("The job has ended, so it takes no input. Wait for it, to see how it ended.")
        data = text.removesuffix(_END_OF_INPUT).encode()
        sent = pb.SendInput(job_id=job_id, data=data, close=text.endswith(_END_OF_INPUT))
        await (await self._open()).ask(pb.LeaseRequest(input=sent))
        return await _observe(job, job.done, timeout)

    async def interrupt(self, job_id: str, grace_seconds: float = 10) -> str:
        job = self._job(job_id)
        if not job.gone.is_set():
            interrupt = pb.InterruptJob(job_id=job_id, grace_seconds=grace_seconds)
            await (await self._open()).ask(pb.LeaseRequest(interrupt=interrupt))
        return await _observe(job, job.gone, max(0, grace_seconds) + _DYING_SECONDS)

    @cached_property
    def _rules(self) -> list[Rule]:
        return rules_for(self._secrets, self._patterns)

    def _job(self, job_id: str) -> Job:
        self._require_held()
        if job_id not in self._jobs:
            raise ShellError("There is no such job. Jobs end with their turn or at a pause, and their files stay.")
        return self._jobs[job_id]

    def _require_held(self) -> None:
        if self._released:
            raise ShellError("The lease on the workspace has ended.")

    async def _open(self) -> Stream:
        async with self._turn:
            self._require_held()
            if not self._stream or self._stream.ended:
                self._stream = await open_stream(self._placement, self._wanted, self._environment)
                self._wanted = Wanted(self._wanted.name, must_exist=True)
                if self._released:  # While it was opening.
                    await self._stream.close()
                    self._require_held()
            return self._stream

    async def _release(self) -> None:
        self._released = True
        if self._stream:
            await self._stream.close()


async def _observe(job: Job, awaited: asyncio.Event, seconds: float) -> str:
    with suppress(TimeoutError):
        await asyncio.wait_for(awaited.wait(), max(0, seconds))
    return await job.observe()
