"""The two ways to get an app."""

from __future__ import annotations

import asyncio
import atexit
import os
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import urlsplit

from tailrace.client.app import App
from tailrace.client.errors import SetupError
from tailrace.client.portal import Operation
from tailrace.client.transport import Transport

_USER = "python"


@Operation
async def connect(url: str = "", api_key: str = "", *, user: str = _USER, patience: float = 60) -> App:
    """The app that a key belongs to. The defaults are TAILRACE_URL and TAILRACE_API_KEY.

    A call or a stream that loses the server tries again, for `patience` seconds.
    """
    from tailrace.client.web import open_web

    url = (url or os.environ.get("TAILRACE_URL") or "http://127.0.0.1:8080").strip().rstrip("/").removesuffix("/v1")
    if (parts := urlsplit(url)).scheme not in ("http", "https") or not parts.hostname:
        raise SetupError("The server's URL must start with http:// or https://.")
    if not (api_key := (api_key or os.environ.get("TAILRACE_API_KEY", "")).strip()):
        raise SetupError("Give the app's api_key, or set TAILRACE_API_KEY.")
    return await _open(open_web(url, api_key, patience), user)


@Operation
async def load(file: Path | str, *, user: str = _USER, data_dir: Path | str | None = None) -> App:
    """Hosts the services in this process, with a file as their app. Raises InvalidApp.

    Runs and conversations end with it, unless they have a `data_dir`.
    """
    # Hosting stands on libraries that stand on this one, so it is found as the services are.
    (host,) = entry_points(group="tailrace.hosting", name="file")
    return await _open(host.load()(Path(file), Path.cwd() / data_dir if data_dir else None), user)


async def _open(opening: AbstractAsyncContextManager[Transport], user: str) -> App:
    stack, process = AsyncExitStack(), os.getpid()
    transport = await stack.enter_async_context(opening)

    async def close() -> None:
        transport.closed = True
        atexit.unregister(at_exit)
        await asyncio.shield(stack.aclose())

    def at_exit() -> None:
        if os.getpid() == process:
            with suppress(RuntimeError):  # Python has ended the database's threads, so a run is left as by a crash.
                Operation(close)()

    atexit.register(at_exit)
    return App(transport, user, close)
