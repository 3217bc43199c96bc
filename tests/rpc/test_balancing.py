import asyncio
import socket
from collections import Counter

import grpc
import pytest

from tailrace_rpc.addresses import Place, own_place, places_in
from tailrace_rpc.channels import Peer, is_ready
from tailrace_settings import SettingsError
from tests.support.replicas import TOKEN, ask, reaches, replica
from tests.support.server import free_port


def addresses(count):
    return [f"127.0.0.1:{free_port()}" for _ in range(count)]


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("10.0.0.1:5", Place("10.0.0.1", 5)),
        ("[::1]:5", Place("::1", 5)),
        ("dns:///engine.ns.svc:5", Place("0.0.0.0", 5)),
        ("ipv4:10.0.0.1:5, 10.0.0.2:5", Place("0.0.0.0", 5)),
    ],
)
def test_where_a_replica_listens(address, place):
    assert own_place(address, "0.0.0.0") == place


def test_bad_addresses_are_named():
    for address in "engine", "tcp://10.0.0.1:5", "dns://10.0.0.1/engine:5", "":
        with pytest.raises(SettingsError, match="dns:///NAME:PORT"):
            places_in(address)
    with pytest.raises(SettingsError, match="its own address"):
        own_place("ipv4:10.0.0.1:5,10.0.0.1:6", "0.0.0.0")


async def test_calls_go_to_each_replica_in_turn():
    one, two, absent = addresses(3)
    peer = Peer(f"ipv4:{one},{two},{absent}", TOKEN)
    async with peer.channel, replica(one), replica(two):
        await reaches(peer, one, two)
        counts = Counter([await ask(peer) for _ in range(40)])
        assert counts.keys() == {one, two}
        assert min(counts.values()) > 10


async def test_the_name_is_followed_and_an_open_call_stays_where_it_is(monkeypatch):
    port, hosts = free_port(), ["127.0.0.1"]
    one, two = f"127.0.0.1:{port}", f"127.0.0.2:{port}"

    def look_up(name, port, *_):
        if not hosts:
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, port)) for host in hosts]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    peer = Peer(f"dns:///localhost:{port}", TOKEN)
    async with peer.channel, replica(one) as first, replica(two):
        await reaches(peer, one)
        held = asyncio.create_task(ask(peer, "hold"))
        await first.holding.wait()
        hosts.append("127.0.0.2")
        await reaches(peer, one, two)
        del hosts[0]
        await reaches(peer, two)
        hosts.clear()
        await asyncio.sleep(0.1)
        assert await ask(peer) == two
        first.released.set()
        assert await held == one


async def test_a_replica_that_stops_finishes_its_calls_and_fails_no_other():
    one, two = addresses(2)
    peer, direct = Peer(f"ipv4:{one},{two}", TOKEN), Peer(one, TOKEN)

    async def load():
        while not draining.done():
            await ask(peer)

    async with peer.channel, direct.channel, replica(one, drain_seconds=600) as first, replica(two):
        await reaches(peer, one, two)
        await reaches(direct, one)
        held = asyncio.create_task(ask(direct, "hold"))
        await first.holding.wait()
        draining = asyncio.create_task(first.server.drain())
        loading = asyncio.gather(*(load() for _ in range(8)))
        await reaches(peer, two)
        await asyncio.sleep(0.7)
        assert not await is_ready(direct.channel)
        assert not draining.done()
        first.released.set()
        assert await held == one
        await loading


async def test_a_call_that_outlasts_the_drain_can_be_made_again():
    (address,) = addresses(1)
    peer = Peer(address, TOKEN)
    async with peer.channel, replica(address, drain_seconds=0.05) as only:
        held = asyncio.create_task(ask(peer, "hold"))
        await only.holding.wait()
        await only.server.drain()
        with pytest.raises(grpc.aio.AioRpcError) as error:
            await held
        assert error.value.code() is grpc.StatusCode.UNAVAILABLE
