"""Hosts services in this process, through their entry points."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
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
from tailrace_cli.services import CANNOT_START, installed, log_as, private_addresses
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


def serve_one(name: str, settings: Settings, supervised: bool) -> int:
    """Until a signal comes, or the supervisor goes. Gives the exit status."""
    if name not in installed():
        raise CommandError(f"There is no service {name}. There are: {', '.join(sorted(installed()))}.")
    log_as(name, settings.log_level)
    with suppress(ValueError, OSError):  # Each stream holds a socket.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        with tracing.exporting(name):
            uvloop.run(_serve(name, settings, supervised))
    except (StartError, PermissionError) as error:
        log.error("%s", error)
        return CANNOT_START
    return 0


async def _serve(name: str, settings: Settings, supervised: bool) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def orphaned() -> None:
        loop.remove_reader(sys.stdin)
        stop.set()

    for number in signal.SIGTERM, signal.SIGINT:
        loop.add_signal_handler(number, stop.set)
    if supervised:
        loop.add_reader(sys.stdin, orphaned)  # The supervisor never writes. Its death closes the pipe.
    async with installed()[name].load()(settings):
        # What start-up made lives for good, and most of what a run makes dies by its reference count.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        await stop.wait()


@asynccontextmanager
async def local_engine() -> AsyncIterator[Local]:
    """Every service but the gateway, on private sockets, with a data directory that ends with them."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-")))
        tokens = {name: os.urandom(16).hex() for name in ("admin_token", "service_token", "encryption_key")}
        settings = load_settings(data_dir=folder, **tokens, **private_addresses(folder))
        settings = settings.model_copy(update={"grpc_port": None})
        log_as("tailrace", "debug" if settings.log_level == "debug" else "warning")
        stack.enter_context(tracing.exporting("tailrace"))
        # In reverse, so that the sandbox warms up while the engine is imported.
        for name, service in sorted(installed().items(), reverse=True):
            if name != "gateway":
                await stack.enter_async_context(service.load()(settings))
        channel = await stack.enter_async_context(connect(settings.engine_address))
        try:
            yield Local(channel, bearer(tokens["admin_token"]))
        except AioRpcError as error:
            raise CommandError(Refusal.from_error(error).message) from None
