"""Answers the system calls that seccomp refers to the keeper.

A job could rewrite a path after it was checked. So the keeper opens the file, checks that, and makes the change itself.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from tailrace_sandbox.child.libc import call
from tailrace_sandbox.child.seccomp import by_number
from tailrace_sandbox.keeper.calls import ATTRIBUTES, SIGNALS
from tailrace_sandbox.keeper.session import Session

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE = 1
_WORKING_DIRECTORY, _NO_FOLLOW = -100, 0x100
_LONGEST_PATH, _TWO_TIMES = 4096, 32


class Referee:
    def __init__(self, listener: int, session: Session, writable: list[str]) -> None:
        self._listener = listener
        self._session = session
        self._writable = writable
        self._names = by_number(ATTRIBUTES | SIGNALS)

    def serve(self) -> NoReturn:
        while True:
            with suppress(OSError):  # The caller was killed.
                request = fcntl.ioctl(self._listener, _RECEIVE, bytes(_REQUEST.size))
                ticket, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
                name, failure, flags = self._names[number], 0, 0
                try:
                    if name in SIGNALS:
                        self._check_signal(_int(arguments[0]))
                        flags = _CONTINUE
                    else:
                        self._change(pid, name, arguments)
                except OSError as error:
                    failure = error.errno or errno.EPERM
                except OverflowError:
                    failure = errno.EFAULT
                fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(ticket, 0, -failure, flags))

    def _check_signal(self, target: int) -> None:
        """Zero is the caller's group, and a negative number is another group."""
        if target > 0 and os.getsid(target) != self._session.id:
            raise PermissionError
        if target < 0 and -target not in self._session.groups():
            raise PermissionError

    def _change(self, pid: int, name: str, arguments: list[int]) -> None:
        if name == "chmod":
            arguments = [_WORKING_DIRECTORY, *arguments]
        elif name == "fchmod":
            arguments = [arguments[0], 0, *arguments[1:]]
        folder, path, value, flags = arguments[:4]
        follow = name != "utimensat" or not flags & _NO_FOLLOW
        with _opened(pid, _int(folder), path, follow) as file:
            if not any(map(file.readlink().is_relative_to, self._writable)):
                raise PermissionError
            if name == "utimensat":
                call("utimensat", _WORKING_DIRECTORY, bytes(file), _read(pid, value, _TWO_TIMES) if value else None, 0)
            else:  # A folder stays open to its owner, who has to measure it.
                file.chmod(value & 0o777 | (stat.S_IRWXU if file.is_dir() else 0))


@contextmanager
def _opened(pid: int, folder: int, address: int, follow: bool) -> Iterator[Path]:
    """The file that a process means, as a link that leads to it whatever is renamed meanwhile."""
    path = f"/proc/{pid}/cwd" if folder == _WORKING_DIRECTORY else f"/proc/{pid}/fd/{folder}"
    if address:
        if not (given := os.fsdecode(_read(pid, address, _LONGEST_PATH).partition(b"\0")[0])):
            raise OSError(errno.ENOENT, "no name")
        given = re.sub(r"^/proc/self/", f"/proc/{pid}/", given)
        path = given if given.startswith("/") else f"{path}/{given}"
    descriptor = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _read(pid: int, address: int, size: int) -> bytes:
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address).ljust(size, b"\0")


def _int(register: int) -> int:
    return ctypes.c_int(register).value
