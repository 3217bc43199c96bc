"""Everything that confines a child. It is prepared once, in the zygote, and entered after each fork."""

from __future__ import annotations

import mimetypes
import os
import resource
import signal
import struct
import sys
from contextlib import suppress
from pathlib import Path

from tailrace_sandbox.child import seccomp
from tailrace_sandbox.child.landlock import READ, WRITE, Landlock
from tailrace_sandbox.child.libc import call, prctl
from tailrace_sandbox.child.scratch import Scratch
from tailrace_sandbox.messages import CERTIFICATE_VARIABLES, Confinement

_SET_PARENT_DEATH_SIGNAL, _SET_NO_NEW_PRIVILEGES = 1, 38
_CAPABILITIES_VERSION = 0x20080522
_MOST_THREADS = 4096
SYSTEM_PATHS = (
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/dev/urandom",
    "/usr/share/zoneinfo", "/etc/localtime", *mimetypes.knownfiles,
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ca-certificates",
    "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
    # A Python that brings its own libraries, certificates and time zones.
    *(f"{sys.base_prefix}/{folder}" for folder in ("lib", "ssl/cacert.pem", "share/zoneinfo")),
)  # fmt: skip


class Jail:
    """Raises OSError where the kernel cannot confine."""

    def __init__(self, confinement: Confinement, libraries: list[str]) -> None:
        self._landlock = Landlock()
        # Before Linux 6.2, Landlock lets a reader truncate, so seccomp has to refuse all truncation.
        self._filter = seccomp.code_filter(may_truncate=self._landlock.guards_truncation)
        certificates = [os.environ[name] for name in CERTIFICATE_VARIABLES if name in os.environ]
        system = {str(path.resolve()) for path in map(Path, SYSTEM_PATHS) if os.access(path, os.F_OK)}
        self._readable = [*libraries, *certificates, *system]
        self._scratch = None
        if self._landlock.guards_truncation:
            with suppress(OSError):
                self._scratch = Scratch(confinement.scratch_bytes, self._readable)
        self._writable = [os.devnull]
        os.environ["HOME"] = "/nonexistent"
        if self._scratch:
            self._writable.append(self._scratch.path)
            os.environ["HOME"] = os.environ["TMPDIR"] = self._scratch.path
        self._limits = {
            resource.RLIMIT_AS: confinement.memory_bytes,
            resource.RLIMIT_CPU: confinement.cpu_seconds,
            resource.RLIMIT_NOFILE: 128,
            resource.RLIMIT_FSIZE: confinement.scratch_bytes,
            resource.RLIMIT_CORE: 0,
        }
        if self._scratch:  # Outside a user namespace, this would count all that the user runs.
            self._limits[resource.RLIMIT_NPROC] = _MOST_THREADS

    def enter(self) -> None:
        """What can be done ahead of the job."""
        if self._scratch:
            self._scratch.mount()
            os.chdir(self._scratch.path)
        renounce(self._limits)
        seccomp.enter(self._filter)

    def lock(self) -> None:
        """When the job has come, as the folder of packages may have been made since the fork."""
        self._landlock.enter({READ: self._readable, WRITE: self._writable})


def renounce(limits: dict[int, int]) -> None:
    """Takes resource limits, gives up all privileges for good, and ties this process's life to its parent's."""
    for limit, wanted in limits.items():
        ceiling = resource.getrlimit(limit)[1]
        value = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(limit, (value, value))
    call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))
    prctl(_SET_NO_NEW_PRIVILEGES, 1)
    prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
