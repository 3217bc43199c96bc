"""Runs each service in a process of its own, and starts it again if it dies."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tailrace_cli.errors import CommandError
from tailrace_cli.services import CANNOT_START, installed, log_as, private_addresses
from tailrace_settings import Settings

log = logging.getLogger(__name__)

_STOP_SECONDS = 20
_STEADY_SECONDS = 10
_LONGEST_PAUSE = 5.0


def supervise(settings: Settings) -> int:
    """Gives the exit status."""
    log_as("tailrace", settings.log_level)
    try:
        settings.secret("admin_token")
    except OSError as error:
        raise CommandError(f"Cannot use the data directory {settings.data_dir}: {error.strerror}") from None
    if not settings.admin_token:
        log.info("The admin token is in %s", settings.data_dir / "admin_token")
    with tempfile.TemporaryDirectory(prefix="tailrace-") as folder:
        chosen = settings.model_dump(include={"host", "port", "grpc_port", "data_dir"}, exclude_none=True)
        overrides = {
            f"TAILRACE_{name.upper()}": str(value) for name, value in (chosen | private_addresses(Path(folder))).items()
        }
        return asyncio.run(_supervise({**os.environ, **overrides}))


async def _supervise(environment: dict[str, str]) -> int:
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    started = await asyncio.gather(*(_keep_running(name, environment, stop) for name in installed()))
    return 0 if all(started) else 1


async def _keep_running(name: str, environment: dict[str, str], stop: asyncio.Event) -> bool:
    """False if the service cannot start."""
    pause, stopping = 0.0, asyncio.create_task(stop.wait())
    while not stop.is_set():
        started_at = time.monotonic()
        command = sys.executable, "-P", "-m", "tailrace_cli", "serve", name, "--supervised"
        process = await asyncio.create_subprocess_exec(*command, env=environment, stdin=asyncio.subprocess.PIPE)
        await asyncio.wait([asyncio.create_task(process.wait()), stopping], return_when=asyncio.FIRST_COMPLETED)
        if stop.is_set():
            await _end(process)
        elif process.returncode == CANNOT_START:
            stop.set()
            return False
        else:
            pause = 0.0 if time.monotonic() - started_at > _STEADY_SECONDS else min(2 * pause + 0.05, _LONGEST_PAUSE)
            log.warning("%s ended with status %s, and starts again", name, process.returncode)
            await asyncio.wait([stopping], timeout=pause)
    return True


async def _end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
    try:
        await asyncio.wait_for(process.wait(), _STOP_SECONDS)
    except TimeoutError:
        process.kill()
        await process.wait()
