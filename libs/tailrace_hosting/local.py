"""Hosts the services in this process, through their entry points."""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from grpc.aio import Channel

from tailrace_hosting.services import installed, private_addresses
from tailrace_rpc.auth import Metadata, bearer
from tailrace_rpc.channels import connect
from tailrace_settings import Settings


class Local(NamedTuple):
    channel: Channel
    as_admin: Metadata
    settings: Settings


@asynccontextmanager
async def local_services(installation: Settings, data_dir: Path | None, **changes: object) -> AsyncIterator[Local]:
    """Every service but the gateway, on private sockets. With no folder, its data ends with it. Raises StartError.

    Its tools, plugins and knowledge bases are the installation's.
    """
    async with AsyncExitStack() as stack:
        sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-")))
        tools_dir = installation.tools_dir or installation.data_dir
        alone = {"data_dir": data_dir or sockets, "grpc_port": None, "schedules": False, "drain_seconds": 0}
        alone["bucket"] = None
        alone["indexing"] = False  # The documents that a server has queued may need its keys.
        shared = {"tools_dir": tools_dir if (tools_dir / "tools.db").exists() else None}
        for_tools = installation.model_copy(update=alone | shared | private_addresses(sockets) | changes)
        settings = for_tools.model_copy(update={"database_url": None, "nats_url": None})
        # In reverse, so that the sandbox warms up while the engine is imported.
        for name, service in sorted(installed().items(), reverse=True):
            if name != "gateway":
                await stack.enter_async_context(service.load()(for_tools if name == "tool-execution" else settings))
        channel = await stack.enter_async_context(connect(settings.engine_address))
        yield Local(channel, bearer(settings.secret("admin_token")), settings)
