"""The limits that the kernel does not keep for a whole job. A watch returns when one is passed, and says which."""

from __future__ import annotations

import shutil
import time

from tailrace_sandbox.keeper.messages import Order
from tailrace_sandbox.keeper.session import Session
from tailrace_sandbox.keeper.usage import room_left

_GLANCE_SECONDS = 0.02
_RECOUNT_SECONDS = 1


def watch_time(order: Order) -> str:
    time.sleep(order.seconds)
    return f"The time limit of {order.seconds:g} s was reached."


def watch_processes(order: Order, session: Session) -> str:
    while True:
        time.sleep(_GLANCE_SECONDS)
        threads = memory_bytes = 0
        for process in session.processes():
            threads += process.threads
            memory_bytes += process.memory_bytes
            if threads > order.processes:
                return f"The limit of {order.processes:,} processes and threads was passed."
            if memory_bytes > order.memory_bytes:
                return f"The memory limit of {order.memory_bytes:,} bytes was passed."


def watch_disk(order: Order, session: Session, room: int) -> str:
    """Counting files is slow. It is done early only if the whole disk has lost as much room as the workspace had."""
    free = shutil.disk_usage(order.files).free
    while room >= 0:
        recount_at = time.monotonic() + _RECOUNT_SECONDS
        time.sleep(_GLANCE_SECONDS)
        while free - shutil.disk_usage(order.files).free <= room and time.monotonic() < recount_at:
            time.sleep(_GLANCE_SECONDS)
        free = shutil.disk_usage(order.files).free
        room = room_left(order.writable, order.workspace_bytes, (process.id for process in session.processes()))
    return workspace_full(order.workspace_bytes)


def workspace_full(limit: int) -> str:
    return f"The workspace is over its limit of {limit:,} bytes. Remove files: until then, nothing can be written."
