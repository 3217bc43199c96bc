"""Workspaces on two replicas of sandbox-runtime, as any replica of agent-strategy meets them."""

import asyncio
import signal
from contextlib import ExitStack

import pytest

from tailrace_agents.shell import WorkspaceLost, Workspaces
from tailrace_rpc.channels import Peer
from tailrace_settings import Settings
from tests.sandbox.shells import TOKEN, Runtime, run


class Sandboxes(list):
    async def run(self, name, script, among=None, wait_seconds=0, **options):
        """Each time by a new client, which shares only the file storage with the last."""
        peer = Peer("ipv4:" + ",".join(runtime.address for runtime in among or self), TOKEN)
        settings = Settings(data_dir=self[0].folder.parent, shell={"wait_seconds": wait_seconds})
        lease = Workspaces(peer, settings).lease(name, must_exist=False, environment={}, secrets=[], **options)
        async with peer.channel, lease as lease:
            return (await run(lease, script)).output

    def holding(self, file_name):
        return [runtime for runtime in self if list(runtime.workspaces_dir.glob(f"*/files/{file_name}"))]


async def ready(runtime):
    async with runtime.client() as workspaces:
        assert await workspaces.why_unavailable() == ""


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Sandboxes(stack.enter_context(Runtime(tmp_path_factory.mktemp("sandbox"))) for _ in range(2))


@pytest.fixture
async def sandboxes(started):
    await asyncio.gather(*map(ready, started))
    return started


async def test_a_workspace_stays_where_it_was_made_when_a_replica_joins(sandboxes):
    for number, runtime in enumerate(sandboxes):
        await sandboxes.run(f"w{number}", f"echo {number} > mine", among=[runtime])
    assert [await sandboxes.run(f"w{number}", "cat mine") for number in (0, 1, 0, 1)] == ["0\n", "1\n"] * 2


async def test_a_restart_is_waited_for(sandboxes):
    await sandboxes.run("restart", "echo kept > restart")
    (holder,) = sandboxes.holding("restart")
    holder.stop()
    reading = asyncio.create_task(sandboxes.run("restart", "cat restart", wait_seconds=60))
    await asyncio.sleep(0.2)
    holder.start()
    assert await reading == "kept\n"


async def test_a_loss_is_told_and_the_old_files_never_stand_in_for_the_new(sandboxes):
    await sandboxes.run("loss", "touch old")
    (first,) = sandboxes.holding("old")
    first.stop(signal.SIGKILL)
    with pytest.raises(WorkspaceLost):
        await sandboxes.run("loss", "ls")
    assert await sandboxes.run("loss", "touch new; ls", replace_lost=True) == "new\n"
    await ready(first.start())
    assert await sandboxes.run("loss", "ls") == "new\n"
    with pytest.raises(WorkspaceLost):
        await sandboxes.run("loss", "ls", among=[first])
