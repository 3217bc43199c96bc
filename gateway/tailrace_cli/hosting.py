"""Hosts services in this process, through their entry points."""

from __future__ import annotations

import asyncio
import gc
import logging
import resource
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import uvloop
from grpc.aio import AioRpcError, Channel

from tailrace_cli.errors import CommandError
from tailrace_cli.services import CANNOT_START, FRONT, installed, log_as, private_addresses
from tailrace_rpc import tracing
from tailrace_rpc.auth import Metadata, bearer
from tailrace_rpc.channels import connect
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings, load_settings

log = logging.getLogger(__name__)


class Local(NamedTuple):
    channel: Channel
    as_admin: Metadata
    settings: Settings


def serve_one(name: str, settings: Settings, supervised: bool) -> int:
    """Until a signal comes, or the supervisor goes. Gives the exit status."""
    if name not in installed():
        raise CommandError(f"There is no service {name}. There are: {', '.join(sorted(installed()))}.")
    log_as(name, settings.log_level)
    with suppress(ValueError, OSError):  # Each stream holds a socket.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        with tracing.exporting(name), suppress(asyncio.CancelledError):
            uvloop.run(_serve(name, settings, supervised))
    except (StartError, PermissionError) as error:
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
    async with installed()[name].load()(settings):
        # What start-up made lives for good, and most of what a run makes dies by its reference count.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        await signalled.wait()
        if supervised and name not in FRONT:
            await asyncio.sleep(settings.drain_seconds + 1)  # The engine needs it while it drains.


@asynccontextmanager
async def local_engine(data_dir: Path | None = None, **changes: object) -> AsyncIterator[Local]:
    """Every service but the gateway, on private sockets. By default, its data ends with it.

    Its tools, plugins and knowledge bases are the installation's.
    """
    async with AsyncExitStack() as stack:
        sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-")))
        installation = load_settings()
        tools_dir = installation.tools_dir or installation.data_dir
        alone = {"data_dir": data_dir or sockets, "grpc_port": None, "schedules": False, "drain_seconds": 0}
        shared = {"tools_dir": tools_dir if (tools_dir / "tools.db").exists() else None}
        for_tools = installation.model_copy(update=alone | shared | private_addresses(sockets) | changes)
        settings = for_tools.model_copy(update={"database_url": None, "nats_url": None})
        log_as("tailrace", "debug" if settings.log_level == "debug" else "warning")
        # In reverse, so that the sandbox warms up while the engine is imported.
        for name, service in sorted(installed().items(), reverse=True):
            if name != "gateway":
                try:
                    await stack.enter_async_context(service.load()(for_tools if name == "tool-execution" else settings))
                except StartError as error:
                    raise CommandError(str(error)) from None
        channel = await stack.enter_async_context(connect(settings.engine_address))
        try:
            yield Local(channel, bearer(settings.secret("admin_token")), settings)
        except AioRpcError as error:
            raise CommandError(Refusal.from_error(error).message) from None
