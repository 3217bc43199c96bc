"""Where plugins fetch and hand in files. Their SDK does both over HTTP, and there may be no gateway to reach."""

from __future__ import annotations

import asyncio
import secrets
import socket
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from aiohttp import BodyPartReader, web

from tailrace.executions import Values
from tailrace.files import File
from tailrace_files import FileError
from tailrace_tools.errors import ToolError

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Counter:
    """It listens on loopback from its first use on."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}
        self._serving: asyncio.Task[asyncio.Server] | None = None
        self._base = ""

    def giving(self, file: File, chunks: Callable[[], AsyncIterable[bytes]]) -> AbstractContextManager[str]:
        """A link to fetch."""

        async def give(request: web.BaseRequest) -> web.StreamResponse:
            headers = {"Content-Type": file["mime_type"], "Content-Length": str(file["size"])}
            return web.Response(body=chunks(), headers=headers)

        return self._link(give)

    def taking(self, receive: Callable[[AsyncIterable[bytes]], Awaitable[Values]]) -> AbstractContextManager[str]:
        """A link to post a form with one file to."""

        async def take(request: web.BaseRequest) -> web.StreamResponse:
            return web.json_response(await receive(_first_part(request)), status=201)

        return self._link(take)

    async def aclose(self) -> None:
        if self._serving:
            (await self._serving).close()

    @contextmanager
    def _link(self, handler: Handler) -> Iterator[str]:
        """One that cannot be guessed. It may be followed by a slash and anything."""
        if self._serving is None:
            listener = socket.create_server(("127.0.0.1", 0))
            self._base = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = web.Server(self._serve, access_log=None, keepalive_timeout=5)
            self._serving = asyncio.create_task(asyncio.get_running_loop().create_server(server, sock=listener))
        self._handlers[token := secrets.token_hex(16)] = handler
        try:
            yield f"{self._base}/{token}"
        finally:
            del self._handlers[token]

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        if (handler := self._handlers.get(request.path[1:].partition("/")[0])) is None:
            raise web.HTTPNotFound
        try:
            return await handler(request)
        except (FileError, ToolError, ValueError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None


async def _first_part(request: web.BaseRequest) -> AsyncIterator[bytes]:
    if not isinstance(part := await (await request.multipart()).next(), BodyPartReader):
        raise ValueError("The form has no file.")
    while chunk := await part.read_chunk(256 * 1024):
        yield chunk
