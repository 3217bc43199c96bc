"""The service's end of the zygote: children forked ahead, each used once."""

from __future__ import annotations

import asyncio
import itertools
import math
import os
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress

import msgspec

from tailrace_sandbox.messages import LENGTH, TICKET, Confinement, Failed, Render, Result
from tailrace_settings.schema import Sandbox

_SPARE_CHILDREN = 2
_results: msgspec.json.Decoder[Result] = msgspec.json.Decoder(Result)


class Zygote:
    def __init__(self, settings: Sandbox) -> None:
        # The clock ends a call first. The CPU limit is for a child that outlives its service.
        confinement = Confinement(not settings.unconfined, settings.memory_bytes, 2 * math.ceil(settings.seconds))
        self._control, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), msgspec.json.encode(confinement).decode()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tailrace_sandbox.child.zygote", *arguments],
                env=_environment(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._tickets = itertools.count()
        self._spare = deque(self._fork() for _ in range(_SPARE_CHILDREN))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def take(self) -> tuple[int, socket.socket]:
        self._spare.append(self._fork())
        return self._spare.popleft()

    def kill(self, ticket: int) -> None:
        with suppress(OSError):  # A dead zygote took its children with it.
            self._control.sendall(TICKET.pack(ticket))

    def close(self) -> None:
        self._control.close()
        for _, connection in self._spare:
            connection.close()
        self._process.wait()

    def _fork(self) -> tuple[int, socket.socket]:
        ticket = next(self._tickets)
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [TICKET.pack(ticket)], [theirs.fileno()])
        return ticket, ours


class Pool:
    def __init__(self, settings: Sandbox) -> None:
        self._settings = settings
        self._room = asyncio.Semaphore(settings.processes)
        self._zygote = Zygote(settings)

    async def run(self, job: Render) -> Result:
        async with self._room:
            if not self._zygote.alive:
                self._zygote.close()
                self._zygote = Zygote(self._settings)
            zygote = self._zygote
            ticket, connection = zygote.take()
            try:
                async with asyncio.timeout(self._settings.seconds):
                    return await self._exchange(connection, job)
            except TimeoutError:
                return Failed("TimeoutError", f"The sandbox's time limit of {self._settings.seconds:g} s was reached.")
            except (ConnectionError, asyncio.IncompleteReadError, msgspec.DecodeError):
                return Failed("ProcessDied", "The sandbox process ended without a result.")
            finally:
                zygote.kill(ticket)

    def close(self) -> None:
        self._zygote.close()

    async def _exchange(self, connection: socket.socket, job: Render) -> Result:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        try:
            request = msgspec.json.encode(job)
            writer.write(LENGTH.pack(len(request)) + request)
            (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
            if length > self._settings.memory_bytes:
                raise ConnectionError("no child can hold so much")
            return _results.decode(await reader.readexactly(length))
        finally:
            writer.transport.abort()


def _environment() -> dict[str, str]:
    """Enough to start this same Python, and nothing of the service's own."""
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "PYTHONUTF8": "1",
        **{name: os.environ[name] for name in ("LD_LIBRARY_PATH", "TZ") if name in os.environ},
    }
