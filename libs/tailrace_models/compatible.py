"""Calls an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
import functools
import time
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from tailrace.chat import ModelError
from tailrace_models.assembly import DONE
from tailrace_models.chat import Upload
from tailrace_models.failures import error_text, is_passing
from tailrace_models.routing import Endpoint
from tailrace_models.sse import EventParser
from tailrace_rpc import tracing
from tailrace_settings import Settings

_MAX_REPLY_BYTES = 256 * 1024 * 1024
_MAX_ERROR_BYTES = 64 * 1024


class CompatibleTransport:
    def __init__(self, settings: Settings) -> None:
        self._silence = settings.model_silence_seconds
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=settings.model_connect_seconds, sock_read=self._silence),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def stream(self, endpoint: Endpoint, body: dict[str, Any], receive: Callable[[list[bytes]], None]) -> None:
        """Hand over the reply's chunks, as many at a time as the network gives."""
        async with self._posting(endpoint, "chat/completions", body) as response:
            await _read(response, receive)

    async def post(self, endpoint: Endpoint, path: str, body: dict[str, Any], file: Upload | None) -> bytes:
        """As JSON, or with a file, as a form."""
        form = aiohttp.FormData(body)
        if file:
            form.add_field("file", file.content, filename=file.name, content_type=file.mime_type)
        async with self._posting(endpoint, path, form if file else body) as response:
            return await _whole(response)

    @asynccontextmanager
    async def _posting(
        self, endpoint: Endpoint, path: str, body: dict[str, Any] | aiohttp.FormData
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers, is_json = {**tracing.headers(), **endpoint.headers}, isinstance(body, dict)
        if is_json:
            headers.setdefault("Content-Type", "application/json")
        if endpoint.api_key:
            headers.setdefault("Authorization", f"Bearer {endpoint.api_key}")
        url, proxy = _target(endpoint.base_url, path)
        where, data = f"The model at {url.host}:{url.port}", msgspec.json.encode(body) if is_json else body
        try:
            async with self._session.post(
                url, data=data, headers=headers, proxy=proxy, allow_redirects=False
            ) as response:
                if response.status != 200:
                    raise await _refusal(response, where)
                yield response
        except aiohttp.SocketTimeoutError:
            raise ModelError(f"{where} sent nothing for {self._silence:g} s (model_silence_seconds).") from None
        except (aiohttp.ClientConnectorError, TimeoutError) as error:
            cause = getattr(error, "os_error", "timed out")
            raise ModelError(f"{where} cannot be reached: {cause}", passing=True) from None
        except aiohttp.ClientError as error:
            raise ModelError(f"{where} broke off its reply ({type(error).__name__}).", passing=True) from None

    async def close(self) -> None:
        await self._session.close()


@functools.cache
def _target(base_url: str, path: str) -> tuple[URL, str | None]:
    """Where to post, and through which proxy. aiohttp would look for the proxy anew for every call."""
    base = URL(base_url)
    url = base.with_path(base.path.rstrip("/").removesuffix("/chat/completions") + f"/{path}", keep_query=True)
    direct = url.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.host or "")
    return url, None if direct else urllib.request.getproxies().get(url.scheme)


async def _read(response: aiohttp.ClientResponse, receive: Callable[[list[bytes]], None]) -> None:
    if response.content_type in ("application/json", "text/html"):  # It did not stream.
        return receive([await _whole(response), DONE])
    parser = EventParser()
    while received := await _more(response):
        payloads = parser.feed(received)
        receive(payloads)
        if DONE in payloads:
            return await _await_end(response)
    return receive(parser.finish())


async def _whole(response: aiohttp.ClientResponse) -> bytes:
    pieces = []
    while received := await _more(response):
        pieces.append(received)
    return b"".join(pieces)


async def _more(response: aiohttp.ClientResponse) -> bytes:
    if response.content.total_bytes > _MAX_REPLY_BYTES:
        raise ModelError(f"The model's reply passed {_MAX_REPLY_BYTES:,} bytes.")
    return await response.content.readany()


async def _await_end(response: aiohttp.ClientResponse) -> None:
    """Only a connection that is read to its end is used again."""
    if not response.content.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(0.05):
                await response.content.wait_eof()


async def _refusal(response: aiohttp.ClientResponse, where: str) -> ModelError:
    body = b""
    while len(body) < _MAX_ERROR_BYTES and (received := await response.content.readany()):
        body += received
    try:
        said = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        said = body.decode(errors="replace").strip() or response.reason
    return ModelError(
        f"{where} answered {response.status}: {error_text(said)}",
        passing=is_passing(response.status),
        retry_after=_retry_after(response.headers),
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
