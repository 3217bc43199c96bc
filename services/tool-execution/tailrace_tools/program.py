"""A program of the operator's that never outlives this service."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_GUARD = Path(__file__).with_name("guard.py")
_CHUNK_BYTES = 64 * 1024
_TAIL_BYTES = 1500

_ending: set[asyncio.Task[None]] = set()


class Program:
    def __init__(self, process: Process, lifeline: socket.socket) -> None:
        assert process.stdin
        assert process.stdout
        self.input, self.output = process.stdin, process.stdout
        self._process = process
        self._lifeline = lifeline
        self._tail = b""
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(
        cls, command: Sequence[str | Path], folder: Path, environment: Mapping[str, str], line_bytes: int = _CHUNK_BYTES
    ) -> Program:
        libraries = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        lifeline, theirs = socket.socketpair()
        try:
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", _GUARD, str(theirs.fileno()), *command),
                    env={**libraries, **environment},
                    cwd=folder,
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=PIPE,
                    limit=line_bytes,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        except BaseException:
            lifeline.close()
            raise
        return cls(process, lifeline)

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    @property
    def complaint(self) -> str:
        """The end of its standard error."""
        return self._tail.decode(errors="replace").strip()

    def send(self, line: bytes) -> None:
        if not self.input.is_closing():  # Otherwise it has died, and reading tells how.
            self.input.write(line + b"\n")

    async def status(self) -> int:
        """Once it has ended. Only the first to ask is told. A signal is negative."""
        await asyncio.wait([self._listening])
        return int(self._lifeline.recv(16) or -signal.SIGKILL)

    def kill(self) -> asyncio.Task[None]:
        """With all that it has started. Nothing may be reading its output. The task ends when it is gone."""
        if self.is_running:
            self._kill_group()
        self._lifeline.close()
        self.input.close()
        _ending.add(task := asyncio.create_task(self._drain()))
        task.add_done_callback(_ending.discard)
        return task

    async def _listen(self) -> None:
        async def keep_tail(errors: asyncio.StreamReader) -> None:
            while chunk := await errors.read(_CHUNK_BYTES):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]

        assert self._process.stderr
        keeping = asyncio.create_task(keep_tail(self._process.stderr))
        await self._process.wait()
        self._kill_group()  # In case it was only the guard that was killed.
        await asyncio.wait([keeping], timeout=1)
        keeping.cancel()

    async def _drain(self) -> None:
        while await self.output.read(_CHUNK_BYTES):
            pass
        await self._listening

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
