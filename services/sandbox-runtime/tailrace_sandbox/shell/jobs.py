"""The service's end of one job, which a keeper process runs."""

from __future__ import annotations

import asyncio
import io
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from tailrace_rpc.refusals import invalid
from tailrace_sandbox.keeper.messages import INTERRUPT, Ended, Order, Output, Report, Started
from tailrace_sandbox.keeper.session import Session
from tailrace_sandbox.messages import LENGTH, framed
from tailrace_sandbox.pool import child_environment

_UNREAD_INPUT_BYTES = 1024 * 1024
_reports: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)


class Job:
    def __init__(self, order: Order, tell: Callable[[Output | Ended], Awaitable[None]]) -> None:
        self._order = order
        self._tell = tell
        self._session: Session | None = None
        self._input: asyncio.WriteTransport | None = None
        self._writer: asyncio.StreamWriter | None = None
        self.ready = asyncio.Event()

    async def run(self) -> None:
        """Returns when nothing of the job is left. Cancelling it kills the job."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            keeper = subprocess.Popen(  # noqa: ASYNC220
                [sys.executable, "-P", "-m", "tailrace_sandbox.keeper.main", str(theirs.fileno())],
                env=child_environment(),
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            theirs.close()
            try:
                self._input = await _input_of(keeper)
                reader, self._writer = await asyncio.open_unix_connection(sock=ours.dup())
                self._writer.write(framed(self._order))
                self.ready.set()
                ended = await self._follow(reader)
            finally:
                with suppress(OSError):
                    ours.shutdown(socket.SHUT_RDWR)
                for transport in self._input, self._writer and self._writer.transport:
                    if transport and not transport.is_closing():
                        transport.abort()
                await asyncio.shield(asyncio.to_thread(self._bury, keeper))
        await self._tell(ended)

    def send(self, data: bytes, close: bool) -> None:
        if not self._input or self._input.is_closing():
            raise invalid("The job takes no more input.")
        if self._input.get_write_buffer_size() > _UNREAD_INPUT_BYTES:
            raise invalid("The job has not read its earlier input.")
        self._input.write(data)
        if close:
            self._input.close()

    def interrupt(self, grace_seconds: float) -> None:
        if self._writer and not self._writer.is_closing():
            with suppress(OSError, RuntimeError):  # It is being killed already.
                self._writer.write(INTERRUPT)
            asyncio.get_running_loop().call_later(grace_seconds, self._kill)

    def _kill(self) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write_eof()

    async def _follow(self, reader: asyncio.StreamReader) -> Ended:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                match report := _reports.decode(await reader.readexactly(length)):
                    case Started():
                        self._session = Session(report.session)
                    case Ended(last=True):
                        return report
                    case _:
                        await self._tell(report)
        return Ended(128 + signal.SIGKILL, "The process that kept the job died.", last=True)

    def _bury(self, keeper: subprocess.Popen[bytes]) -> None:
        if keeper.wait() != 0 and self._session:
            self._session.kill()


async def _input_of(keeper: subprocess.Popen[bytes]) -> asyncio.WriteTransport:
    """uvloop closes the descriptor and then its file. By then the number may be in new use, so no file owns it."""
    assert keeper.stdin is not None
    with keeper.stdin:
        pipe = io.FileIO(os.dup(keeper.stdin.fileno()), "w", closefd=False)
    transport, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, pipe)
    return transport
