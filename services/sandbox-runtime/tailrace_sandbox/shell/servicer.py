"""The gRPC face of workspaces."""

from __future__ import annotations

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import grpc

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import Refusal, invalid
from tailrace_sandbox.keeper.messages import Ended, Output
from tailrace_sandbox.shell.folders import Folders, Workspace
from tailrace_sandbox.shell.jobs import Job
from tailrace_sandbox.shell.leases import Lease
from tailrace_sandbox.shell.orders import order_for, readable
from tailrace_settings import Settings

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600
_PROBE = "echo : > probe && chmod +x probe && ./probe"


@asynccontextmanager
async def workspace_servicer(settings: Settings) -> AsyncIterator[WorkspaceServicer]:
    folders = Folders(settings.data_dir.resolve() / "workspaces", settings.shell)
    probe, sweep = asyncio.create_task(_probe(settings)), asyncio.create_task(_sweep(folders))
    try:
        yield WorkspaceServicer(folders, probe, settings)
    finally:
        probe.cancel()
        sweep.cancel()
        await asyncio.wait([probe, sweep])


class WorkspaceServicer:
    def __init__(self, folders: Folders, probe: asyncio.Task[str], settings: Settings) -> None:
        self._folders = folders
        self._probe = probe
        self._settings = settings

    async def Describe(
        self, request: pb.WorkspaceServiceDescribeRequest, context: Context
    ) -> pb.WorkspaceServiceDescribeResponse:
        return pb.WorkspaceServiceDescribeResponse(unavailable=await asyncio.shield(self._probe))

    async def FindWorkspace(self, request: pb.FindWorkspaceRequest, context: Context) -> pb.FindWorkspaceResponse:
        return pb.FindWorkspaceResponse(found=self._folders.has(request.workspace_id))

    async def Lease(self, requests: AsyncIterator[pb.LeaseRequest], context: Context) -> None:
        requests = aiter(requests)
        opening = (await anext(requests, pb.LeaseRequest())).open
        if not opening.workspace_id:
            raise invalid("A lease begins by opening a workspace, with its id.")
        for name, value in opening.environment.items():
            if not name or "=" in name or "\0" in name + value:
                raise invalid(f"The variable {name!r} needs a name without '=', and cannot hold a NUL character.")
        if unavailable := await asyncio.shield(self._probe):
            raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, "shell_unavailable", unavailable)
        with self._folders.held(opening.workspace_id, opening.must_exist) as workspace:
            await Lease(workspace, opening.environment, self._settings, context).serve(requests)


async def _sweep(folders: Folders) -> None:
    while True:
        try:
            for _ in folders.expire():
                await asyncio.sleep(0)
            await asyncio.to_thread(folders.remove_discarded)
        except OSError as error:
            log.warning("Expired workspaces cannot be removed: %s", error)
        await asyncio.sleep(min(_SWEEP_SECONDS, folders.keep_seconds / 2))


async def _probe(settings: Settings) -> str:
    """Why shells cannot be served, if they cannot."""
    try:
        reason = _exposed(settings) or await _try_a_job(settings)
    except OSError as error:
        reason = f"Shells cannot run, as no workspace can be made in the data directory: {error}"
    if reason:
        log.warning(reason)
    elif settings.sandbox.unconfined:
        log.warning("Shells run UNCONFINED, with this user's rights, because sandbox.unconfined is set.")
    else:
        log.info("Shells run under Landlock, seccomp and resource limits.")
    return reason


def _exposed(settings: Settings) -> str:
    for path in readable(settings):
        if not settings.sandbox.unconfined and settings.data_dir.resolve().is_relative_to(Path(path).resolve()):
            return f"Shells can read all of {path}, so they do not run until the data directory is moved out of it."
    return ""


async def _try_a_job(settings: Settings) -> str:
    reports: list[Output | Ended] = []

    async def tell(report: Output | Ended) -> None:
        reports.append(report)

    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="probe-", dir=settings.data_dir.resolve()) as root:
        workspace = Workspace(Path(root))
        workspace.create()
        await Job(order_for(_PROBE, {}, workspace, settings), tell).run()
    if reports == [Ended(0, "", last=True)]:
        return ""
    said = "".join(each.data.decode(errors="replace") if isinstance(each, Output) else each.stopped for each in reports)
    return (
        f"Shells cannot run on this host ({said.strip()}). They need bash, a data directory that may hold programs, "
        "and Linux 6.2 or later with Landlock and seccomp. Run sandbox-runtime on such a host, or, if you trust every "
        "app and all that its agents read, set TAILRACE_SANDBOX__UNCONFINED=true."
    )
