"""The services that are installed, and where they listen when they are on one machine."""

from __future__ import annotations

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path


def installed() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group="tailrace.services")}


def private_addresses(folder: Path) -> dict[str, str]:
    """The settings that put every service on a Unix socket in this folder."""
    return {f"{name}_address": f"unix:{folder}/{name}" for name in ("agents", "engine", "sandbox", "tools")}
