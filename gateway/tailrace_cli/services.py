"""How the processes of the services end and log."""

from __future__ import annotations

import logging
import sys

from tailrace_hosting.services import installed

# A service that exits with this cannot start, and would fail again if it were restarted.
CANNOT_START = 78
# These drain when they are told to stop. The others serve until the engine is done.
FRONT = ("graph-engine", "gateway")


def log_as(name: str, level: str, log_format: str = "text") -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s {name}: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    services = (service.module.partition(".")[0] for service in installed().values())
    for package in {"tailrace_cli", "tailrace_rpc", *services}:
        logging.getLogger(package).setLevel(level.upper())
    if log_format == "json":
        from tailrace_rpc import logs

        logs.as_json = True
        logging.root.handlers[0].setFormatter(logs.JsonFormatter(name))
        logging.captureWarnings(True)
        sys.excepthook = lambda *error: logging.critical("The process has failed.", exc_info=error)
