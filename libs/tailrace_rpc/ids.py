"""Identifiers. They are UUIDs, because Dify's clients check that."""

from __future__ import annotations

import os
import time


def new_id() -> str:
    """A version 7 UUID. It sorts by time, so new rows land together in an index."""
    stamp, noise = f"{time.time_ns() // 1_000_000:012x}", os.urandom(9).hex()
    return f"{stamp[:8]}-{stamp[8:]}-7{noise[:3]}-8{noise[3:6]}-{noise[6:]}"


def first_id_at(seconds: float) -> str:
    """Sorts before every id made at that time or later, and after every earlier one."""
    stamp = f"{max(0, int(seconds * 1000)):012x}"
    return f"{stamp[:8]}-{stamp[8:]}"


def derived_id(parent: str, index: int) -> str:
    """For a part of a run, so that a replay gives the same one."""
    return f"{parent[:24]}{int(parent[24:], 16) ^ index:012x}"
