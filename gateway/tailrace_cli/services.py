"""How the processes of the services end and log."""

from __future__ import annotations

import logging

from tailrace_hosting.services import installed

# A service that exits with this cannot start, and would fail again if it were restarted.
CANNOT_START = 78
# These drain when they are told to stop. The others serve until the engine is done.
FRONT = ("graph-engine", "gateway")


def log_as(name: str, level: str) -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s {name}: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in {"tailrace_cli", *(service.module.partition(".")[0] for service in installed().values())}:
        logging.getLogger(package).setLevel(level.upper())
