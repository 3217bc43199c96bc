"""Landlock: read some paths, and touch nothing else."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from pathlib import Path

from tailrace_sandbox.child.libc import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_READ_FILE, _READ_DIRECTORY = 1 << 2, 1 << 3
# How many kinds of file access each version of Landlock knows. Later ones have at least 16.
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
_BIND_AND_CONNECT = 0b11
_SOCKETS_AND_SIGNALS = 0b11


def read_only_ruleset(paths: Iterable[Path]) -> int:
    """A descriptor that any number of processes can `enter`."""
    version = call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    denied = struct.pack(
        "QQQ",
        (1 << _FILE_RIGHTS.get(version, 16)) - 1,
        _BIND_AND_CONNECT if version >= 4 else 0,
        _SOCKETS_AND_SIGNALS if version >= 6 else 0,
    )
    ruleset = call("syscall", _CREATE_RULESET, denied, len(denied), 0)
    for path in filter(Path.exists, paths):
        descriptor = os.open(path, os.O_PATH)
        rights = _READ_FILE | _READ_DIRECTORY if path.is_dir() else _READ_FILE
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    return ruleset


def enter(ruleset: int) -> None:
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
