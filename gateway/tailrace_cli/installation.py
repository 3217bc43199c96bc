"""Tools, plugins and knowledge bases are managed through a server, or with none running, in the data directory."""

from __future__ import annotations

import asyncio
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tailrace_cli.errors import CommandError, NoServer
from tailrace_cli.remote import Remote
from tailrace_settings import load_settings


@contextmanager
def installation(url: str | None, data_dir: Path | None) -> Iterator[Remote]:
    """The admin API of the server that is named or that answers, or else of one in this process."""
    if remote := Remote(url, data_dir) if url else _answering(data_dir):
        yield remote
        return
    import uvloop

    settings = load_settings(data_dir=data_dir)
    folder = settings.tools_dir or settings.data_dir
    print(f"Found no server for {folder}, so this works in that folder.", file=sys.stderr)
    ready: Future[Remote] = Future()
    done: Future[None] = Future()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(uvloop.run, _serve(folder, ready, done))
        try:
            yield ready.result()
        finally:
            done.set_result(None)


def _answering(data_dir: Path | None) -> Remote | None:
    try:
        remote = Remote(None, data_dir)
        remote.call("GET", "tools")
    except NoServer:
        return None
    except CommandError:
        if load_settings().admin_token:
            raise
        return None  # The data directory is not this server's.
    return remote


async def _serve(tools_dir: Path, ready: Future[Remote], done: Future[None]) -> None:
    from tailrace_cli.hosting import local_engine
    from tailrace_hosting.services import installed

    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    try:
        async with (
            local_engine(tools_dir=tools_dir, host=host, port=port) as local,
            installed()["gateway"].load()(local.settings),
        ):
            ready.set_result(Remote(local.settings.url, None, local.settings.secret("admin_token")))
            await asyncio.wrap_future(done)
    except Exception as error:
        ready.set_exception(error)
