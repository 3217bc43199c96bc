"""A job's processes: those of one session, which a confined job cannot leave."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    id: int
    group: int
    threads: int
    memory_bytes: int


class Session:
    def __init__(self, leader: int) -> None:
        self.id = leader

    def processes(self) -> Iterator[Process]:
        for pid in _all_processes():
            with suppress(OSError):  # It has ended.
                if os.getsid(pid) == self.id:
                    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
                    threads, pages = int(fields[17]), int(fields[21])
                    if fields[0] not in b"ZX" or threads > 1:
                        yield Process(pid, int(fields[2]), threads, pages * os.sysconf("SC_PAGE_SIZE"))

    def groups(self) -> set[int]:
        return {process.group for process in self.processes()}

    def send(self, number: int) -> None:
        """By group, as no fork can slip past a signal to a group."""
        for group in self.groups() | {self.id}:
            with suppress(OSError):
                os.killpg(group, number)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        while self.groups():
            time.sleep(0.001)
            self.send(signal.SIGKILL)


def _all_processes() -> list[int]:
    """Without /proc, jobs are unconfined, and only the script's own group is known."""
    with suppress(FileNotFoundError):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    return []
