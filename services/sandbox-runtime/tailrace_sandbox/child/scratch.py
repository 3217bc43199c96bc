"""A folder in memory that one child alone can see. The kernel bounds its size, and frees it with the child."""

from __future__ import annotations

import os
from pathlib import Path

from tailrace_sandbox.child.libc import call

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_NO_SETUID_DEVICES_OR_PROGRAMS = 0b1110
_MOST_FILES = 10_000
_PLACES = ("/tmp", "/var/tmp", "/dev/shm")


class Scratch:
    """Moves the zygote into a user namespace, where it may mount. Raises OSError on a host that allows none."""

    def __init__(self, size: int, needed: list[str]) -> None:
        self._options = f"size={size},nr_inodes={_MOST_FILES},mode=700".encode()
        self.path = _place_without(needed)
        user, group = os.geteuid(), os.getegid()
        call("unshare", _NEW_USERS)
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            Path("/proc/self", name).write_text(text)
        self.mount()  # Once, to learn whether it works.
        call("umount", self.path.encode())

    def mount(self) -> None:
        call("unshare", _NEW_MOUNTS)
        call("mount", b"tmpfs", self.path.encode(), b"tmpfs", _NO_SETUID_DEVICES_OR_PROGRAMS, self._options)


def _place_without(needed: list[str]) -> str:
    """A mount hides what lies under it."""
    paths = [form for path in map(Path, needed) for form in (path, path.resolve())]
    for place in map(Path, _PLACES):
        if place.is_dir() and not any(path.is_relative_to(place.resolve()) for path in paths):
            return str(place)
    raise OSError("there is no place for a scratch folder")
