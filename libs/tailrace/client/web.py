"""Carries calls to a server's HTTP port, as gRPC-Web."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from tailrace import framing
from tailrace.client.errors import Refused, Unavailable
from tailrace.client.transport import Messages, Transport, refusal_of

# A connection may die without a word. One that is only quiet loses nothing by being opened again.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=45)
_PASSING = (502, 503, 504)


@asynccontextmanager
async def open_web(url: str, api_key: str, patience: float) -> AsyncIterator[Transport]:
    headers = {"Authorization": f"Bearer {api_key}", "Content-Type": framing.CONTENT_TYPE}
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=_TIMEOUT) as session:
        yield _Web(session, url, patience)


class _Web(Transport):
    def __init__(self, session: aiohttp.ClientSession, url: str, patience: float) -> None:
        super().__init__(patience)
        self._session = session
        self._url = url

    async def send(self, path: str, request: bytes | Messages) -> Messages:
        body = framing.frame(request) if isinstance(request, bytes) else (framing.frame(one) async for one in request)
        try:
            async with self._session.post(self._url + path, data=body, allow_redirects=False) as response:
                if response.content_type != framing.CONTENT_TYPE:
                    error = Unavailable if response.status in _PASSING else Refused
                    raise error(f"{self._url} answered with HTTP {response.status}, and not as Tailrace does.")
                async for kind, payload in framing.frames_in(response.content.iter_any()):
                    if kind == framing.MESSAGE:
                        yield payload
                    elif (status := framing.status_in(payload)).code:
                        raise refusal_of(status)
                    else:
                        return
            cause = "the response broke off"
        except aiohttp.ClientSSLError as error:
            raise Refused(f"{self._url} cannot be trusted: {error}") from None
        except (aiohttp.ClientError, TimeoutError, framing.FrameError) as error:
            cause = str(error)
        raise Unavailable(f"No Tailrace answers at {self._url} ({cause}).", "service_unavailable")
