"""Identifiers. They are UUIDs, because Dify's clients check that."""

from __future__ import annotations

import os
import time


def new_id() -> str:
    """A version 7 UUID. It sorts by time, so new rows land together in an index."""
    stamp, noise = f"{time.time_ns() // 1_000_000:012x}", os.urandom(9).hex()
    return f"{stamp[:8]}-{stamp[8:]}-7{noise[:3]}-8{noise[3:6]}-{noise[6:]}"


def execution_id(run_id: str, index: int) -> str:
    """Derived, so that a replay gives the same one."""
    return f"{run_id[:24]}{int(run_id[24:], 16) ^ index:012x}"
