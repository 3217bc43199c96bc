"""A keeper's life. Its standard input is the job's, and its one argument is its socket to the service."""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from tailrace_sandbox.keeper import limits
from tailrace_sandbox.keeper.launch import launch
from tailrace_sandbox.keeper.messages import Ended, Order, Output, Report, Started
from tailrace_sandbox.keeper.referee import Referee
from tailrace_sandbox.keeper.session import Session
from tailrace_sandbox.keeper.usage import room_left
from tailrace_sandbox.messages import LENGTH, framed

_PIPE_BYTES = 1024 * 1024


class Keeper:
    def __init__(self, service: socket.socket, order: Order) -> None:
        self._service = service
        self._order = order
        self._room = room_left(order.writable, order.workspace_bytes) if order.confined else 0
        self._job = launch(order, full=self._room < 0)
        self._session = Session(self._job.pid)
        self._stopped = ""
        self._exit_code: int | None = None
        self._output_left = order.output_bytes
        self._watches_disk = order.confined and self._room >= 0

    def run(self) -> None:
        """Returns when nothing of the job is left."""
        try:
            self._report(Started(self._session.id))
            self._watch()
            self._relay()
        finally:
            self._session.kill()
        self._drain()
        order = self._order
        if not self._stopped and order.confined and room_left(order.writable, order.workspace_bytes) < 0:
            self._stopped = limits.workspace_full(order.workspace_bytes)
        self._report(Ended(self._exit_code or 0, self._stopped, last=True))

    def _watch(self) -> None:
        order, session = self._order, self._session
        self._stop_after(self._obey)
        self._stop_after(lambda: limits.watch_time(order))
        if self._job.listener is not None:
            self._stop_after(Referee(self._job.listener, session, order.writable).serve)
            self._stop_after(lambda: limits.watch_processes(order, session))
        if self._watches_disk:
            self._stop_after(lambda: limits.watch_disk(order, session, self._room))

    def _stop_after(self, watch: Callable[[], str]) -> None:
        def run() -> None:
            reason = "The job could not be watched."
            try:
                reason = watch()
            finally:
                self._stop(reason)

        threading.Thread(target=run, daemon=True).start()

    def _stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason
        self._session.kill()

    def _obey(self) -> str:
        with suppress(OSError):
            while self._service.recv(1):
                self._session.send(signal.SIGINT)
        return "The job was killed."

    def _relay(self) -> None:
        """Until the keeper has no child. Orphans become its children, if the job is confined."""
        exits, on_exit = os.pipe()
        os.set_blocking(on_exit, False)
        signal.set_wakeup_fd(on_exit, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        sources, told = [exits, self._job.output], False
        while self._reap():
            if self._exit_code is not None and not told:
                self._drain()
                self._report(Ended(self._exit_code, self._stopped, last=False))
                told = True
            ready, _, _ = select.select(sources, [], [])
            if exits in ready:
                os.read(exits, _PIPE_BYTES)
            if self._job.output in ready and not self._forward():
                sources.remove(self._job.output)

    def _reap(self) -> bool:
        """Whether any child is left. The children of a job that is being killed are waited for."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, 0 if self._stopped else os.WNOHANG))[0]:
                if ended[0] == self._job.pid:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self._exit_code = code if code >= 0 else 128 - code
            return True
        return False

    def _drain(self) -> None:
        if select.select([self._job.output], [], [], 0)[0]:
            self._forward()

    def _forward(self) -> bool:
        """Whether more may come. One read takes all that the pipe holds."""
        data = os.read(self._job.output, _PIPE_BYTES)
        if allowed := data[: max(self._output_left, 0)]:
            self._report(Output(allowed))
        self._output_left -= len(data)
        if self._output_left < 0:
            self._stop(f"The output limit of {self._order.output_bytes:,} bytes was passed.")
        return bool(data)

    def _report(self, report: Report) -> None:
        with suppress(OSError):  # The service has gone, which _obey sees too.
            self._service.sendall(framed(report))


def main(service: socket.socket) -> None:
    service.set_inheritable(False)
    with suppress(ConnectionError):
        if header := service.recv(LENGTH.size, socket.MSG_WAITALL):
            (length,) = LENGTH.unpack(header)
            if len(order := service.recv(length, socket.MSG_WAITALL)) == length:
                Keeper(service, msgspec.json.decode(order, type=Order)).run()


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
