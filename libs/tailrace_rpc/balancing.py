"""A channel that spreads its calls over the replicas of a service, as they and its certificate change."""

from __future__ import annotations

import asyncio
import contextvars
import json
from collections.abc import Callable, Sequence
from functools import partialmethod
from ipaddress import ip_address
from typing import Any, Self
from weakref import WeakSet

import grpc

from tailrace_rpc.addresses import Place, places_in, resolve
from tailrace_rpc.tls import Pems, certificates_for
from tailrace_settings.schema import Tls

Options = Sequence[tuple[str, Any]]

LOOK_SECONDS = 2.0

# gRPC answers pings on threads of its own, so a peer that is only busy is never cut off.
KEEPALIVE: Options = [
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
]
_POLICY = {"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}
_OPTIONS: Options = [
    *KEEPALIVE,
    ("grpc.service_config", json.dumps(_POLICY)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.min_reconnect_backoff_ms", 5000),  # Despite its name, the time that connecting may take.
]


class _Route:
    """One gRPC channel, and the calls that were made on it."""

    def __init__(self, places: list[Place], pems: Pems | None, options: Options) -> None:
        self.places, self.pems = places, pems
        self.calls: WeakSet[grpc.aio.Call] = WeakSet()
        target = _target(places)
        if pems:
            self.channel = grpc.aio.secure_channel(target, pems.for_client(), options)
        else:
            self.channel = grpc.aio.insecure_channel(target, options)


class Balanced:
    """Stands for a `grpc.aio.Channel`, and swaps the real one under its stubs. Open calls end on the old one.

    gRPC's own looks a name up again only when a connection breaks, and never reads a certificate again.
    """

    def __init__(self, address: str, tls: Tls, options: Options, only: Place | None = None) -> None:
        """Raises SettingsError."""
        places = places_in(address)
        self._address = str(only or address)
        self._certificates = certificates_for(places, tls)
        self._options = [*options, *_OPTIONS, ("grpc.default_authority", tls.name or str(places[0]))]
        self._routes = [_Route([only] if only else sorted(places), self._pems(), self._options)]
        self._following = asyncio.create_task(self._follow(), context=contextvars.Context())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._following.cancel()
        for route in self._routes:
            await route.channel.close()

    def _method(self, kind: str, *path: str, **codecs: Any) -> Callable[..., grpc.aio.Call]:
        def start(*request: Any, **options: Any) -> grpc.aio.Call:
            route = self._routes[-1]
            call: grpc.aio.Call = getattr(route.channel, kind)(*path, **codecs)(*request, **options)
            route.calls.add(call)
            return call

        return start

    unary_unary = partialmethod(_method, "unary_unary")
    unary_stream = partialmethod(_method, "unary_stream")
    stream_unary = partialmethod(_method, "stream_unary")
    stream_stream = partialmethod(_method, "stream_stream")

    def _pems(self) -> Pems | None:
        return self._certificates.current() if self._certificates else None

    async def _follow(self) -> None:
        while True:
            for old in [route for route in self._routes[:-1] if all(call.done() for call in route.calls)]:
                self._routes.remove(old)
                await old.channel.close()
            route = self._routes[-1]
            # If the name server fails, the replicas are most likely where they were.
            places, pems = await resolve(self._address) or route.places, self._pems()
            if (places, pems) != (route.places, route.pems):
                self._routes.append(_Route(places, pems, self._options))
            await asyncio.sleep(LOOK_SECONDS)


def _target(places: list[Place]) -> str:
    try:
        return f"ipv{ip_address(places[0].host).version}:{','.join(map(str, places))}"
    except ValueError:  # A name, until it has been looked up.
        return f"dns:///{places[0]}"
