"""Which replica of sandbox-runtime has a workspace.

Only a replica knows what is on its disk, so all are asked. That a workspace was made is marked in the file storage,
which outlasts the replica. One that replaces a lost one gets another id, so the old one is never taken for it.
"""

from __future__ import annotations

import asyncio
import hashlib
import time
from typing import NamedTuple

from grpc import StatusCode
from grpc.aio import AioRpcError

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace.sandbox.v1.workspaces_pb2_grpc import WorkspaceServiceStub
from tailrace_agents.shell.errors import ShellError, WorkspaceLost
from tailrace_files import Marks
from tailrace_rpc.addresses import is_changing
from tailrace_rpc.channels import Peer
from tailrace_rpc.refusals import Refusal

_ANSWER_SECONDS = 5
_PAUSE_SECONDS = 0.5


class Wanted(NamedTuple):
    name: str
    must_exist: bool = False
    """Even if it has no mark."""
    replace_lost: bool = False


class Home(NamedTuple):
    replica: str
    workspace_id: str
    exists: bool
    marked: bool


class Placement:
    def __init__(self, peer: Peer, marks: Marks, wait_seconds: float) -> None:
        self.peer = peer
        self._marks = marks
        self._wait_seconds = wait_seconds

    async def find(self, wanted: Wanted) -> Home:
        """Where it is, or else where to make it. Raises ShellError and StorageUnavailable."""
        made = 0
        while await self._marks.has(_mark(_id_of(wanted.name, made))):
            made += 1
        latest, following = _id_of(wanted.name, max(0, made - 1)), _id_of(wanted.name, made)
        expected = (made or wanted.must_exist) and not wanted.replace_lost
        give_up_at = time.monotonic() + self._wait_seconds
        while True:
            answers = await self._ask_all(latest)
            if holders := [replica for replica, holds in answers.items() if holds]:
                return Home(_choose(holders, latest), latest, exists=True, marked=made > 0)
            others = [replica for replica, holds in answers.items() if holds is not None]
            if others and not expected:
                return Home(_choose(others, following), following, exists=False, marked=False)
            all_answered = others and len(others) == len(answers) and not is_changing(self.peer.address)
            if all_answered or time.monotonic() > give_up_at:
                if not others:
                    raise ShellError("The sandbox cannot be reached. Try again shortly.")
                raise WorkspaceLost("The workspace and its files are gone: it expired, or its replica has left.")
            await asyncio.sleep(_PAUSE_SECONDS)

    async def remember(self, home: Home) -> None:
        """Once it is made, and before any job runs in it."""
        if not home.marked:
            await self._marks.set(_mark(home.workspace_id))

    async def _ask_all(self, workspace_id: str) -> dict[str, bool | None]:
        """None for a replica that is silent."""
        replicas = await self.peer.replicas()
        answers = await asyncio.gather(*(self._ask(replica, workspace_id) for replica in replicas))
        return dict(zip(replicas, answers, strict=True))

    async def _ask(self, replica: str, workspace_id: str) -> bool | None:
        request = pb.FindWorkspaceRequest(workspace_id=workspace_id)
        async with self.peer.connect_to(replica) as channel:
            try:
                call = WorkspaceServiceStub(channel).FindWorkspace
                return (await call(request, metadata=self.peer.metadata(), timeout=_ANSWER_SECONDS)).found
            except AioRpcError as error:
                if error.code() is StatusCode.UNAUTHENTICATED:
                    raise ShellError(Refusal.from_error(error).message) from None
                return None


def _id_of(name: str, losses: int) -> str:
    return f"{name}\n{losses}" if losses else name


def _mark(workspace_id: str) -> str:
    return f"workspace {workspace_id}"


def _choose(replicas: list[str], workspace_id: str) -> str:
    """Evenly, and the same for two agents that begin at once."""
    return max(replicas, key=lambda replica: hashlib.sha256(f"{replica} {workspace_id}".encode()).digest())
