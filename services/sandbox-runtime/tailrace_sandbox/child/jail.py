"""Everything that confines a child. It is prepared once, in the zygote, and entered after each fork."""

from __future__ import annotations

import resource
import signal
import struct
import sys
import sysconfig
from pathlib import Path

import jinja2

from tailrace_sandbox.child import landlock, seccomp
from tailrace_sandbox.child.libc import call, prctl
from tailrace_sandbox.messages import Confinement

_SET_PARENT_DEATH_SIGNAL, _SET_NO_NEW_PRIVILEGES = 1, 38
_CAPABILITIES_VERSION = 0x20080522
_SYSTEM_PATHS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache", "/dev/urandom")


class Jail:
    """Raises OSError where the kernel cannot confine."""

    def __init__(self, confinement: Confinement) -> None:
        if sys.platform != "linux":
            raise OSError(f"{sys.platform} has neither Landlock nor seccomp")
        self._limits = {
            resource.RLIMIT_AS: confinement.memory_bytes,
            resource.RLIMIT_CPU: confinement.cpu_seconds,
            resource.RLIMIT_NOFILE: 64,
            resource.RLIMIT_FSIZE: 0,
            resource.RLIMIT_CORE: 0,
        }
        self._filter = seccomp.compile_filter()
        libraries = [Path(sysconfig.get_path("stdlib")), Path(jinja2.__file__).parent]
        self._ruleset = landlock.read_only_ruleset([*libraries, *map(Path, _SYSTEM_PATHS)])

    def enter(self) -> None:
        for limit, value in self._limits.items():
            resource.setrlimit(limit, (value, value))
        call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))
        prctl(_SET_NO_NEW_PRIVILEGES, 1)
        prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        landlock.enter(self._ruleset)
        seccomp.enter(self._filter)
