import asyncio
import signal
import sys
from pathlib import Path

import grpc
import pytest

from tailrace_rpc.channels import Peer
from tests.support.programs import listening
from tests.support.replicas import TOKEN, ask, reaches, replica
from tests.support.server import free_port


@pytest.fixture
def apart(tmp_path):
    """A replica's process, and its address."""
    port = free_port()
    command = [sys.executable, "-m", "tests.support.replicas", f"127.0.0.1:{port}"]
    with listening(command, port, tmp_path / "log", PYTHONPATH=Path(__file__).parents[2]) as process:
        yield process, command[-1]


async def test_a_busy_replica_is_waited_for(apart):
    peer = Peer(apart[1], TOKEN)
    async with peer.channel:
        await reaches(peer, peer.address)
        assert await ask(peer, "busy") == peer.address


async def test_a_frozen_replica_is_given_up_and_taken_back(apart):
    (process, frozen), other = apart, f"127.0.0.1:{free_port()}"
    peer, direct = Peer(f"ipv4:{frozen},{other}", TOKEN), Peer(frozen, TOKEN)
    async with peer.channel, direct.channel, replica(other):
        await reaches(peer, frozen, other)
        await reaches(direct, frozen)
        held = asyncio.create_task(ask(direct, "hold"))
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(grpc.aio.AioRpcError) as error:
            await asyncio.wait_for(held, 18)
        assert error.value.code() is grpc.StatusCode.UNAVAILABLE
        await reaches(peer, other)
        process.send_signal(signal.SIGCONT)
        await reaches(peer, frozen, other)
