"""Runs each service in a process of its own, and starts it again if it dies."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from tailrace_cli.console import announce
from tailrace_cli.errors import CommandError
from tailrace_cli.remote import Remote
from tailrace_cli.services import CANNOT_START, FRONT, log_as
from tailrace_cli.watch import watch
from tailrace_hosting.services import installed, private_addresses
from tailrace_settings import Settings

log = logging.getLogger(__name__)

_STOP_SECONDS = 10
_STEADY_SECONDS = 10
_LONGEST_PAUSE = 5.0


def supervise(settings: Settings, watched: Path | None = None) -> int:
    """Gives the exit status."""
    log_as("tailrace", settings.log_level, settings.log_format)
    try:
        settings.secret("admin_token")
        settings.secret("metrics_token")
    except OSError as error:
        raise CommandError(f"Cannot use the data directory {settings.data_dir}: {error.strerror}") from None
    if not settings.admin_token:
        log.info("The admin token is in %s", settings.data_dir / "admin_token")
    announce(settings)
    if watched:
        threading.Thread(target=watch, args=(watched, Remote(settings.url, settings.data_dir)), daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="tailrace-") as folder:
        chosen = settings.model_dump(include={"host", "port", "grpc_port", "data_dir"}, exclude_none=True)
        overrides = {
            f"TAILRACE_{name.upper()}": str(value) for name, value in (chosen | private_addresses(Path(folder))).items()
        }
        return asyncio.run(_Supervisor({**os.environ, **overrides}, settings.drain_seconds).run())


class _Supervisor:
    def __init__(self, environment: dict[str, str], drain_seconds: float) -> None:
        self._environment = environment
        self._drain_seconds = drain_seconds
        self._processes: dict[str, asyncio.subprocess.Process] = {}
        self._stop = asyncio.Event()
        self._status = 0

    async def run(self) -> int:
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        keepers = [asyncio.create_task(self._keep_running(name)) for name in installed()]
        await self._stop.wait()
        front = [self._processes[name] for name in FRONT if name in self._processes] if not self._status else []
        for process in front:
            with suppress(ProcessLookupError):
                process.terminate()
        # Once the engine has drained, the gateway has only its last events to pass on.
        for process, seconds in zip(front, (self._drain_seconds + _STOP_SECONDS, 0.5), strict=False):
            await _exit_of(process, seconds)
        self._dismiss()
        for process in self._processes.values():
            if not await _exit_of(process, _STOP_SECONDS):
                process.kill()
        for keeper in keepers:
            keeper.cancel()
        return self._status

    def _on_signal(self) -> None:
        if self._stop.is_set():
            self._dismiss()
        self._stop.set()

    def _dismiss(self) -> None:
        """A service stops at once when its standard input closes."""
        for process in self._processes.values():
            if process.stdin:
                process.stdin.close()

    async def _keep_running(self, name: str) -> None:
        pause, command = 0.0, (sys.executable, "-P", "-m", "tailrace_cli.supervised", name)
        while not self._stop.is_set():
            started_at = time.monotonic()
            self._processes[name] = await asyncio.create_subprocess_exec(
                *command, env=self._environment, stdin=asyncio.subprocess.PIPE
            )
            if (status := await self._processes[name].wait()) == CANNOT_START:
                self._status = 1
                self._stop.set()
            elif not self._stop.is_set():
                pause = (
                    0.0 if time.monotonic() - started_at > _STEADY_SECONDS else min(1.5 * pause + 0.02, _LONGEST_PAUSE)
                )
                log.warning("%s ended with status %s, and starts again", name, status)
                await asyncio.sleep(pause)


async def _exit_of(process: asyncio.subprocess.Process, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), seconds)
    return process.returncode is not None
