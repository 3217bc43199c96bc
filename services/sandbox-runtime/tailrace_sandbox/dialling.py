"""Connects for a child, which cannot, to an address that the egress policy allows."""

from __future__ import annotations

import asyncio
import errno
import socket
from contextlib import ExitStack
from typing import Any

from tailrace_egress import Policy
from tailrace_sandbox.messages import Connect


async def dial(request: Connect, policy: Policy) -> socket.socket:
    """Raises OSError."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(request.host, None, type=socket.SOCK_STREAM)
    except ValueError:
        raise socket.gaierror(socket.EAI_NONAME, "That is not a host name") from None
    allowed = [(family, address) for family, *_, address in found if policy.allows(request.host, str(address[0]))]
    if not allowed:
        policy.check(request.host, str(found[0][4][0]))
    for family, (ip, _, *scope) in allowed:
        try:
            return await _connect(family, (ip, request.port, *scope), request.seconds)
        except TimeoutError:
            failure: OSError = OSError(errno.ETIMEDOUT, "timed out")
        except OSError as error:
            failure = error
    raise failure


async def _connect(family: int, address: tuple[Any, ...], seconds: float | None) -> socket.socket:
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.socket(family))
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(seconds):
            await asyncio.get_running_loop().sock_connect(connection, address)
        on_failure.pop_all()
    return connection
