"""Makes Python's sockets connect through the service. This is a convenience: it is seccomp that leaves no other way."""

from __future__ import annotations

import errno
import os
import socket
from typing import Any

from tailrace_sandbox.child.link import Link
from tailrace_sandbox.messages import Connect

_PORTS = {"http": 80, "https": 443}


def connect_through(link: Link) -> None:
    def connect(self: socket.socket, address: tuple[Any, ...]) -> None:
        timeout = self.gettimeout()
        descriptor = link.dial(Connect(_text(address[0]), _port(address[1]), timeout or None))
        os.dup2(descriptor, self.fileno(), inheritable=False)
        os.close(descriptor)
        self.settimeout(timeout)

    # On the class itself, so that ssl's subclass has them too.
    for name, method in ("connect", connect), ("connect_ex", _connect_ex), ("setsockopt", _keep_options):
        setattr(socket.socket, name, method)
    socket.getaddrinfo = _unresolved


def _connect_ex(self: socket.socket, address: tuple[Any, ...]) -> int:
    try:
        socket.socket.connect(self, address)
    except OSError as error:
        return error.errno or errno.EACCES
    return 0


def _keep_options(self: socket.socket, *option: object) -> None:
    """Some options reroute packets, so seccomp refuses all. The service has set TCP_NODELAY, which clients want."""


def _unresolved(host: Any, port: Any, *hints: Any, **named_hints: Any) -> list[Any]:
    """The name stands for its address. The service resolves it, as the policy may allow it by name."""
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (_text(host), _port(port)))]


def _text(host: str | bytes | None) -> str:
    name = host.decode() if isinstance(host, bytes) else str(host or "localhost")
    if len(name) > 255:
        raise socket.gaierror(socket.EAI_NONAME, "The host name is too long")
    return name


def _port(port: Any) -> int:
    number = _PORTS.get(port) or int(port or 0)
    if not 0 <= number <= 65535:
        raise OverflowError("A port is a number from 0 to 65535")
    return number
