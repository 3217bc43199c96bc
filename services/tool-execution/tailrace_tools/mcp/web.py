"""MCP over HTTP. The SDK's requests go through our own client, and so under the egress policy and the size limit."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import httpx2
from aiohttp import ClientResponse
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from multidict import CIMultiDict

from tailrace.tools.v1.http_pb2 import SendRequest, Timeouts
from tailrace_tools.errors import ToolError
from tailrace_tools.http.client import OWN_HEADERS, Client, explained
from tailrace_tools.http.hops import Hop, parse_url
from tailrace_tools.mcp.addresses import Site
from tailrace_tools.mcp.link import Dial, Fail, Refused

_NOT_PASSED_ON = (*OWN_HEADERS, "host", "connection", "user-agent")
# These say nothing about which protocol the server speaks, and the SDK would hide them.
_TURNED_AWAY = (401, 403, 429, 502, 503, 504)
# A stream of events may be silent for long. Each call has a time limit of its own.
_OPTIONS = SendRequest(timeouts=Timeouts(read_seconds=24 * 3600))


def dials(site: Site, client: Client, most_bytes: int) -> list[Dial]:
    """Files often name the wrong transport, or none."""
    both = [
        Dial(partial(_streamable, site, client, most_bytes), "auto"),
        Dial(partial(_sse, site, client, most_bytes), "legacy"),
    ]
    return both[::-1] if site.prefers_sse else both


@asynccontextmanager
async def _streamable(site: Site, client: Client, most_bytes: int, fail: Fail) -> AsyncIterator[Any]:
    async with (
        httpx2.AsyncClient(transport=_Carrier(site, client, most_bytes, None), trust_env=False) as http,
        streamable_http_client(
            site.url, http_client=http, max_sse_event_size=most_bytes, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def _sse(site: Site, client: Client, most_bytes: int, fail: Fail) -> Transport:
    def http(headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=_Carrier(site, client, most_bytes, fail), trust_env=False)

    return sse_client(site.url, httpx_client_factory=http, max_sse_event_size=most_bytes)


class _Carrier(httpx2.AsyncBaseTransport):
    def __init__(self, site: Site, client: Client, most_bytes: int, fail: Fail | None) -> None:
        """`fail` is for the older transport, whose session does not outlive any failure."""
        self._site = site
        self._client = client
        self._most_bytes = most_bytes
        self._fail = fail
        self._posts = 0

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = CIMultiDict(self._site.headers)
        headers.update(request.headers.items())
        for name in _NOT_PASSED_ON:
            headers.popall(name, None)
        self._posts += request.method == "POST"
        with self._failing():
            hop = Hop(request.method, parse_url(str(request.url)), headers, request.content, self._site.trusted)
            response = await self._client.follow(hop, _OPTIONS)
            if (status := response.status) in _TURNED_AWAY or (self._fail and status >= 300):
                response.release()
                kind = ToolError if status in _TURNED_AWAY else Refused
                raise kind("HTTPResponseCodeError", f"{self._site.label} answered with status {status}.")
        if status == 400 and MCP_SESSION_ID in headers:
            status = 404  # Many servers refuse a session that they have forgotten with the wrong status.
        shown = {name: response.headers[name] for name in ("content-type", MCP_SESSION_ID) if name in response.headers}
        return httpx2.Response(status, headers=shown, stream=_Body(response, self._chunks(response)))

    async def _chunks(self, response: ClientResponse) -> AsyncIterator[bytes]:
        """A GET's stream lasts as long as the session, so its limit starts anew with each request."""
        size, posts, is_lasting = 0, self._posts, response.method == "GET"
        with self._failing(), explained(response.url.host):
            async for chunk in response.content.iter_any():
                if is_lasting and posts != self._posts:
                    size, posts = 0, self._posts
                if (size := size + len(chunk)) > self._most_bytes:
                    problem = f"sent more than {self._most_bytes:,} bytes for one answer (limits.value_bytes)"
                    raise ToolError("OutputTooLarge", f"{self._site.label} {problem}.")
                yield chunk
            if is_lasting and self._fail:
                raise Refused("ConnectionError", f"{self._site.label} closed its stream of events.")

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            if self._fail:
                self._fail(error)
            raise httpx2.NetworkError(str(error)) from error


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: ClientResponse, chunks: AsyncIterator[bytes]) -> None:
        self._response = response
        self._chunks = chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks

    async def aclose(self) -> None:
        self._response.release()
