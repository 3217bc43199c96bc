"""The services that are installed, and how their processes log."""

from __future__ import annotations

import logging
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

# A service that exits with this cannot start, and would fail again if it were restarted.
CANNOT_START = 78
# These drain when they are told to stop. The others serve until the engine is done.
FRONT = ("graph-engine", "gateway")


def installed() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group="tailrace.services")}


def private_addresses(folder: Path) -> dict[str, str]:
    """The settings that put every service on a Unix socket in this folder."""
    return {f"{name}_address": f"unix:{folder}/{name}" for name in ("agents", "engine", "sandbox", "tools")}


def log_as(name: str, level: str) -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s {name}: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in {"tailrace_cli", *(service.module.partition(".")[0] for service in installed().values())}:
        logging.getLogger(package).setLevel(level.upper())
