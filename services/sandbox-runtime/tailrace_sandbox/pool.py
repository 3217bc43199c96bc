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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from tailrace_egress import Policy
from tailrace_sandbox.exchange import exchange
from tailrace_sandbox.messages import CERTIFICATE_VARIABLES, TICKET, Confinement, Failed, Job, Result
from tailrace_settings.schema import Sandbox

_SPARE_CHILDREN = 2


class ZygoteDied(Exception):
    """It took the call's child with it, through no fault of the code."""


class Zygote:
    def __init__(self, settings: Sandbox) -> None:
        confinement = Confinement(
            enabled=not settings.unconfined,
            memory_bytes=settings.memory_bytes,
            # The clock ends a call first. This is for a child that outlives its service.
            cpu_seconds=2 * math.ceil(settings.seconds),
            scratch_bytes=settings.scratch_bytes,
            packages_dir=str(settings.packages_dir.resolve()),
        )
        self._control, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), msgspec.json.encode(confinement).decode()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tailrace_sandbox.child.zygote", *arguments],
                env=child_environment(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._tickets = itertools.count()
        self._spare: deque[tuple[int, socket.socket]] = deque()
        self._wanted = 0  # The first call is the service's probe. Where no other comes, no child is kept.

    @property
    def alive(self) -> bool:
        """A dying zygote's socket closes before its children are killed. Its exit status comes later."""
        try:
            self._control.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return self._process.poll() is None
        except OSError:
            pass
        return False

    @contextmanager
    def child(self) -> Iterator[socket.socket]:
        """The socket of a child that is killed afterwards."""
        while len(self._spare) <= self._wanted:
            self._spare.append(self._fork())
        self._wanted = _SPARE_CHILDREN
        ticket, connection = self._spare.popleft()
        try:
            yield connection
        finally:
            connection.close()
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
    def __init__(self, settings: Sandbox, policy: Policy) -> None:
        self._settings = settings
        self._policy = policy
        self._room = asyncio.Semaphore(settings.processes)
        self._zygote = Zygote(settings)

    async def run(self, job: Job) -> Result:
        """Raises ZygoteDied."""
        async with self._room:
            if not self._zygote.alive:
                self._zygote.close()
                self._zygote = Zygote(self._settings)
            zygote = self._zygote
            try:
                with zygote.child() as child:
                    async with asyncio.timeout(self._settings.seconds):
                        return await exchange(child, job, self._policy)
            except TimeoutError:
                return Failed("TimeoutError", f"The sandbox's time limit of {self._settings.seconds:g} s was reached.")
            except ConnectionError:
                if not zygote.alive:
                    raise ZygoteDied from None
                return Failed("ProcessDied", "The sandbox process ended without a result.")

    def close(self) -> None:
        self._zygote.close()


def child_environment() -> dict[str, str]:
    """Enough to start this same Python and trust the same certificates, and nothing of the service's own."""
    certificates = {
        name: str(Path(os.environ[name]).resolve()) for name in CERTIFICATE_VARIABLES if os.environ.get(name)
    }
    if "SSL_CERT_FILE" in certificates:
        certificates.setdefault("REQUESTS_CA_BUNDLE", certificates["SSL_CERT_FILE"])
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "PYTHONUTF8": "1",
        # The memory limit counts address space, of which each of these would reserve plenty for each core.
        "MALLOC_ARENA_MAX": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        **certificates,
        **{name: os.environ[name] for name in ("LD_LIBRARY_PATH", "TZ") if name in os.environ},
    }
