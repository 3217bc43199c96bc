"""One stream's requests, and the jobs that live no longer than it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Mapping
from functools import partial

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import Refusal, invalid
from tailrace_sandbox.keeper.messages import Ended, Output
from tailrace_sandbox.shell.folders import Workspace
from tailrace_sandbox.shell.jobs import Job
from tailrace_sandbox.shell.orders import order_for
from tailrace_settings import Settings


class Lease:
    def __init__(
        self, workspace: Workspace, environment: Mapping[str, str], settings: Settings, context: Context
    ) -> None:
        self._workspace = workspace
        self._environment = environment
        self._settings = settings
        self._context = context
        self._turn = asyncio.Lock()
        self._jobs: dict[str, Job] = {}
        self._running: set[asyncio.Task[None]] = set()

    async def serve(self, requests: AsyncIterator[pb.LeaseRequest]) -> None:
        await self._send(pb.LeaseResponse(reply=pb.Reply()))
        async with asyncio.TaskGroup() as tasks:
            async for request in requests:
                error = ""
                try:
                    await self._do(request, tasks)
                except Refusal as refusal:
                    error = refusal.message
                await self._send(pb.LeaseResponse(reply=pb.Reply(error=error)))
            for task in self._running:
                task.cancel()

    async def _do(self, request: pb.LeaseRequest, tasks: asyncio.TaskGroup) -> None:
        match request.WhichOneof("action"):
            case "start":
                await self._start(request.start, tasks)
            case "input":
                self._job(request.input.job_id).send(request.input.data, request.input.close)
            case "interrupt":
                grace_seconds = min(max(0, request.interrupt.grace_seconds), self._settings.shell.seconds)
                self._job(request.interrupt.job_id).interrupt(grace_seconds)
            case _:
                raise invalid("The lease is open. Start a job.")

    async def _start(self, request: pb.StartJob, tasks: asyncio.TaskGroup) -> None:
        if request.job_id in self._jobs:
            raise invalid("The lease has a job with that id already.")
        if "\0" in request.script:
            raise invalid("A script cannot hold a NUL character.")
        if len(self._running) >= self._settings.shell.jobs:
            raise invalid(f"{len(self._running)} jobs are running, which is the limit. Wait for one, or interrupt it.")
        order = order_for(request.script, self._environment, self._workspace, self._settings)
        job = self._jobs[request.job_id] = Job(order, partial(self._tell, request.job_id))
        task = tasks.create_task(job.run())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await job.ready.wait()

    def _job(self, job_id: str) -> Job:
        if job_id not in self._jobs:
            raise invalid("The lease has no such job.")
        return self._jobs[job_id]

    async def _tell(self, job_id: str, report: Output | Ended) -> None:
        if isinstance(report, Output):
            await self._send(pb.LeaseResponse(output=pb.JobOutput(job_id=job_id, data=report.data)))
        else:
            ended = pb.JobEnded(job_id=job_id, exit_code=report.exit_code, stopped=report.stopped, last=report.last)
            await self._send(pb.LeaseResponse(ended=ended))

    async def _send(self, response: pb.LeaseResponse) -> None:
        async with self._turn:
            await self._context.write(response)
