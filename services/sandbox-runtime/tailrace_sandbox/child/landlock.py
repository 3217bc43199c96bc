"""Landlock: read some paths, write to others, and touch nothing else."""

from __future__ import annotations

import os
import stat
import struct
import sys
from collections.abc import Iterable, Mapping

from tailrace_sandbox.child.libc import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_WRITE_FILE, _READ_FILE, _READ_DIRECTORY, _REMOVE_DIRECTORY, _REMOVE_FILE = (1 << bit for bit in range(1, 6))
_MAKE_DIRECTORY, _MAKE_FILE, _MOVE, _TRUNCATE = 1 << 7, 1 << 8, 1 << 13, 1 << 14
READ = _READ_FILE | _READ_DIRECTORY
WRITE = READ | _WRITE_FILE | _REMOVE_DIRECTORY | _REMOVE_FILE | _MAKE_DIRECTORY | _MAKE_FILE | _MOVE | _TRUNCATE
_EXECUTE, _MAKE_PIPE, _MAKE_LINK = 1 << 0, 1 << 10, 1 << 12
_OF_A_FILE = _EXECUTE | _READ_FILE | _WRITE_FILE | _TRUNCATE
RUN = READ | _EXECUTE
CLEAR = RUN | _REMOVE_DIRECTORY | _REMOVE_FILE | _WRITE_FILE | _TRUNCATE
WORK = RUN | WRITE | _MAKE_PIPE | _MAKE_LINK
# How many kinds of file access each version of Landlock knows. Later ones have at least 16.
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
_BIND_AND_CONNECT = 0b11
_SOCKETS_AND_SIGNALS = 0b11


class Landlock:
    """Raises OSError where the kernel has none."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise OSError(f"{sys.platform} has neither Landlock nor seccomp")
        version = call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
        self._known = (1 << _FILE_RIGHTS.get(version, 16)) - 1
        self.guards_truncation = bool(self._known & _TRUNCATE)
        self.guards_signals = version >= 6
        self._denied = struct.pack(
            "QQQ",
            self._known,
            _BIND_AND_CONNECT if version >= 4 else 0,
            _SOCKETS_AND_SIGNALS if self.guards_signals else 0,
        )

    def enter(self, grants: Mapping[int, Iterable[str]]) -> None:
        """Takes the paths for each set of rights."""
        ruleset = call("syscall", _CREATE_RULESET, self._denied, len(self._denied), 0)
        for rights, paths in grants.items():
            for path in paths:
                _allow(ruleset, path, rights & self._known)
        call("syscall", _RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return  # What cannot be reached needs no rule.
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _OF_A_FILE
    call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
