"""A warm process that forks one child for each call.

A child gets its job on a socket of its own, so no job passes through memory that a later child inherits.
"""

from __future__ import annotations

import gc
import os
import signal
import socket
import sys
from contextlib import suppress

import msgspec

from tailrace_sandbox.child.work import Worker
from tailrace_sandbox.messages import TICKET, Confinement


def main(control: socket.socket, confinement: Confinement) -> None:
    worker = Worker(confinement)
    gc.freeze()  # A collection in a child would copy every page that it walks.

    # A child is reaped only once it is killed, so that its process id cannot be another's by then.
    children: dict[int, int] = {}
    killed: list[int] = []
    with suppress(ConnectionError):
        while (message := socket.recv_fds(control, TICKET.size, 1))[0]:
            (ticket,), descriptors = TICKET.unpack(message[0]), message[1]
            if descriptors:
                if (pid := os.fork()) == 0:
                    control.close()
                    worker.serve(descriptors[0])
                os.close(descriptors[0])
                children[ticket] = pid
            else:
                killed.append(children.pop(ticket))
                os.kill(killed[-1], signal.SIGKILL)
                killed = [pid for pid in killed if os.waitpid(pid, os.WNOHANG)[0] == 0]
    for pid in children.values():
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), msgspec.json.decode(sys.argv[2], type=Confinement))
