"""What a job is given: its variables, what it can read, and its limits."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from tailrace_sandbox.child.jail import SYSTEM_PATHS
from tailrace_sandbox.keeper.messages import Order
from tailrace_sandbox.shell.folders import Workspace
from tailrace_settings import Settings

_PROGRAMS = (f"{sys.base_prefix}/bin", "/usr/local/bin", "/usr/bin", "/bin")
# Not all of /usr or /etc, where apps and their settings are kept too.
_READABLE = (
    *SYSTEM_PATHS, *_PROGRAMS, "/sbin", "/usr/sbin", "/usr/libexec", "/usr/share", "/usr/include",
    "/usr/local/lib", "/usr/local/libexec", "/usr/local/share", "/usr/local/include",
    "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/os-release", "/etc/fonts", "/etc/magic",
    "/etc/debian_version", "/etc/ssl/openssl.cnf", "/dev/zero", "/dev/random", "/proc/cpuinfo", "/proc/meminfo",
)  # fmt: skip


def readable(settings: Settings) -> list[str]:
    return [*map(str, _READABLE), str(settings.sandbox.packages_dir.resolve())]


def order_for(script: str, environment: Mapping[str, str], workspace: Workspace, settings: Settings) -> Order:
    defaults = {
        "PATH": ":".join(dict.fromkeys(_PROGRAMS)),
        "HOME": str(workspace.files),
        "TMPDIR": str(workspace.temporary),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(settings.sandbox.packages_dir.resolve()),
        "PYTHONUNBUFFERED": "1",
        "GIT_CONFIG_NOSYSTEM": "1",  # git gives up if it finds that file and cannot read it.
    }
    return Order(
        script=script,
        environment={**defaults, **environment},
        files=str(workspace.files),
        temporary=str(workspace.temporary),
        readable=readable(settings),
        confined=not settings.sandbox.unconfined,
        workspace_bytes=settings.shell.workspace_bytes,
        seconds=settings.shell.seconds,
        memory_bytes=settings.shell.memory_bytes,
        processes=settings.shell.processes,
        output_bytes=settings.shell.output_bytes,
    )
