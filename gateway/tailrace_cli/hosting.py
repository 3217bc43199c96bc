"""Hosts services in the command's process: one to serve, or all for a command's own use."""

from __future__ import annotations

import asyncio
import gc
import logging
import resource
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import uvloop
from grpc.aio import AioRpcError

from tailrace_cli.errors import CommandError
from tailrace_cli.services import CANNOT_START, FRONT, log_as
from tailrace_hosting.local import Local as Local
from tailrace_hosting.local import local_services
from tailrace_hosting.services import installed
from tailrace_rpc import metrics, tracing
from tailrace_rpc.probes import Probes
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.scraping import scrapable
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings, SettingsError, load_settings

log = logging.getLogger(__name__)


def serve_one(name: str, settings: Settings, supervised: bool) -> int:
    """Until a signal comes, or the supervisor goes. Gives the exit status."""
    if name not in installed():
        raise CommandError(f"There is no service {name}. There are: {', '.join(sorted(installed()))}.")
    log_as(name, settings.log_level, settings.log_format)
    with suppress(ValueError, OSError):  # Each stream holds a socket.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        with tracing.exporting(name), metrics.exporting(name), suppress(asyncio.CancelledError):
            uvloop.run(_serve(name, settings, supervised))
    except (StartError, SettingsError, PermissionError) as error:
        log.error("%s", error)
        return CANNOT_START
    return 0


async def _serve(name: str, settings: Settings, supervised: bool) -> None:
    loop, signalled, serving = asyncio.get_running_loop(), asyncio.Event(), asyncio.current_task()
    assert serving is not None

    def stop_at_once() -> None:
        loop.remove_reader(sys.stdin)
        serving.cancel()

    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        loop.add_signal_handler(number, signalled.set)
    if supervised:
        loop.add_reader(sys.stdin, stop_at_once)  # The supervisor never writes. It closes the pipe, or dies.
    async with AsyncExitStack() as stack:
        probes = Probes()
        if settings.health_port and not supervised:
            await stack.enter_async_context(probes.served_on(settings.with_port(settings.health_port)))
        await stack.enter_async_context(scrapable(name, settings, supervised))
        await stack.enter_async_context(installed()[name].load()(settings))
        gc.freeze()  # What start-up made lives for good.
        await probes.set_ready(True)
        await signalled.wait()
        await probes.set_ready(False)
        if supervised and name not in FRONT:
            await asyncio.sleep(settings.drain_seconds + 1)  # The engine needs it while it drains.


@asynccontextmanager
async def local_engine(data_dir: Path | None = None, **changes: object) -> AsyncIterator[Local]:
    """`local_services`, with a command's logging and errors."""
    installation = load_settings()
    log_as("tailrace", "debug" if installation.log_level == "debug" else "warning")
    try:
        async with local_services(installation, data_dir, **changes) as local:
            yield local
    except StartError as error:
        raise CommandError(str(error)) from None
    except AioRpcError as error:
        raise CommandError(Refusal.from_error(error).message) from None
