"""A warm process that forks one child for each call.

A child gets its job on a socket of its own, so no job passes through memory that a later child inherits.
"""

from __future__ import annotations

import gc
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import msgspec

from tailrace_sandbox.child.jail import Jail
from tailrace_sandbox.child.templates import render
from tailrace_sandbox.messages import LENGTH, TICKET, Confinement, Failed, Render, Result

_jobs = msgspec.json.Decoder(Render)


def main(control: socket.socket, confinement: Confinement) -> None:
    enter_jail = _prepare(confinement)
    render(Render("{% for x in xs %}{{ x.y | default(1) + 1 }}{% endfor %}", msgspec.Raw(b'{"xs": [{}]}'), 9))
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
                    _serve(socket.socket(fileno=descriptors[0]), enter_jail)
                os.close(descriptors[0])
                children[ticket] = pid
            else:
                killed.append(children.pop(ticket))
                os.kill(killed[-1], signal.SIGKILL)
                killed = [pid for pid in killed if os.waitpid(pid, os.WNOHANG)[0] == 0]
    for pid in children.values():
        os.kill(pid, signal.SIGKILL)


def _prepare(confinement: Confinement) -> Callable[[], None]:
    """What each child calls first. Where there can be no jail it raises, so that no job runs."""
    if not confinement.enabled:
        return lambda: None
    try:
        return Jail(confinement).enter
    except OSError as error:
        failure = error

    def refuse() -> None:
        raise failure

    return refuse


def _serve(connection: socket.socket, enter_jail: Callable[[], None]) -> NoReturn:
    try:
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # Standard output is the null device.
        try:
            reply = msgspec.json.encode(_work(connection, enter_jail))
        except MemoryError:
            reply = msgspec.json.encode(Failed("MemoryError", "The sandbox's memory limit was reached."))
        except UnicodeError as error:
            reply = msgspec.json.encode(Failed("UnicodeError", f"The result is not valid text: {error}"))
        connection.sendall(LENGTH.pack(len(reply)) + reply)
        while connection.recv(65536):  # Closing with a job unread would reset the socket, reply and all.
            pass
    finally:
        os._exit(0)


def _work(connection: socket.socket, enter_jail: Callable[[], None]) -> Result:
    try:
        enter_jail()
    except OSError as error:
        return Failed("NotConfined", str(error))
    with connection.makefile("rb") as stream:
        (length,) = LENGTH.unpack(stream.read(LENGTH.size))
        return render(_jobs.decode(stream.read(length)))


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), msgspec.json.decode(sys.argv[2], type=Confinement))
