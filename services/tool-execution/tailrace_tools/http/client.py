"""Sends requests over pooled connections. Its messages and spans name a host and no more: a URL may hold a secret."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from opentelemetry.trace import SpanKind

from tailrace.files import File
from tailrace.tools.v1 import http_pb2 as pb
from tailrace_egress import EgressDenied, Policy
from tailrace_egress.connector import Connector
from tailrace_files import FileError, FileTooLarge, Owner, Storage
from tailrace_rpc import tracing
from tailrace_settings import Settings
from tailrace_tools.errors import ToolError
from tailrace_tools.http.bodies import TimedBody, body_of
from tailrace_tools.http.hops import REDIRECTS, Hop, parse_url
from tailrace_tools.http.replies import Download, read_download, read_reply, store

_MOST_REDIRECTS = 20
_HEADER_BYTES = 64 * 1024
# Only the client knows what it sends, and what it can decompress.
OWN_HEADERS = ("content-length", "transfer-encoding", "accept-encoding")


class Client:
    def __init__(self, settings: Settings, storage: Storage) -> None:
        self._defaults = settings.http
        self._text_bytes = settings.limits.value_bytes
        self._storage = storage
        self._guarded = _session(Policy(settings.egress_allow))
        self._trusting = _session(Policy("*"))

    async def send(self, request: pb.SendRequest, trace: Mapping[str, str] | None, trusted: bool = False) -> pb.Reply:
        """`trusted` lifts the egress policy for the URL's own origin."""
        owner = Owner(request.owner.app_id, request.owner.user)
        async with self._exchange(request, trace, trusted) as response:
            return await read_reply(response, self._storage, owner, self._text_bytes)

    async def fetch(self, request: pb.FetchFileRequest, trace: Mapping[str, str]) -> File:
        owner = Owner(request.owner.app_id, request.owner.user)
        async with self._exchange(pb.SendRequest(method="GET", url=request.url), trace) as response:
            if response.status >= 300:
                raise ToolError("HTTPResponseCodeError", f"{response.url.host} answered with status {response.status}.")
            return await store(response, self._storage, owner, transfer_method="remote_url", remote_url=request.url)

    async def download(self, request: pb.SendRequest) -> Download:
        """Into memory, under the current span."""
        async with self._exchange(request, None) as response:
            return await read_download(response, self._text_bytes)

    async def follow(self, hop: Hop, options: pb.SendRequest) -> aiohttp.ClientResponse:
        """The response that ends the redirects, to be read and released. `options` gives time-outs and TLS checks."""
        host = hop.url.host
        for _ in range(_MOST_REDIRECTS + 1):
            with explained(hop.url.host):
                response = await self._open(hop, options)
                if response.status not in REDIRECTS or "Location" not in response.headers:
                    return response
                response.release()
                hop = hop.redirected(response.status, response.headers["Location"])
        raise ToolError("TooManyRedirects", f"{host} redirected more than {_MOST_REDIRECTS} times.")

    async def close(self) -> None:
        await self._guarded.close()
        await self._trusting.close()

    @asynccontextmanager
    async def _exchange(
        self, request: pb.SendRequest, trace: Mapping[str, str] | None, trusted: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = parse_url(request.url)
        attributes = {"http.request.method": request.method, "server.address": url.host or ""}
        with tracing.span(request.method, SpanKind.CLIENT, attributes, parent=trace) as span:
            headers = CIMultiDict((h.name, h.value) for h in request.headers if h.name.lower() not in OWN_HEADERS)
            with explained(url.host):
                hop = Hop(request.method, url, headers, await body_of(request, headers, self._storage), trusted)
            async with await self.follow(hop, request) as response:
                span.set_attribute("http.response.status_code", response.status)
                if response.status >= 400:
                    tracing.mark_failed(span, str(response.status))
                with explained(response.url.host):
                    yield response

    async def _open(self, hop: Hop, request: pb.SendRequest) -> aiohttp.ClientResponse:
        stated, defaults = request.timeouts, self._defaults
        return await (self._trusting if hop.trusted else self._guarded).request(
            hop.method,
            hop.url.with_user(None) if "Authorization" in hop.headers else hop.url,
            headers=hop.headers,
            data=TimedBody(hop.body, stated.write_seconds or defaults.write_seconds) if hop.body else None,
            allow_redirects=False,
            ssl=not request.skip_tls_verification,
            timeout=aiohttp.ClientTimeout(
                connect=stated.connect_seconds or defaults.connect_seconds,
                sock_read=stated.read_seconds or defaults.read_seconds,
            ),
        )


def _session(policy: Policy) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=Connector(policy),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "Tailrace"},
        skip_auto_headers=["Content-Type"],
        max_field_size=_HEADER_BYTES,
    )


@contextmanager
def explained(host: str | None) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise ToolError("ResponseSizeError" if isinstance(error, FileTooLarge) else "FileError", str(error)) from None
    except aiohttp.ClientConnectorError as error:
        raise _not_connected(host, error) from None
    except aiohttp.ConnectionTimeoutError:
        raise ToolError("TimeoutError", f"Connecting to {host} timed out.") from None
    except aiohttp.SocketTimeoutError:
        raise ToolError("TimeoutError", f"Reading from {host} timed out.") from None
    except TimeoutError:
        raise ToolError("TimeoutError", f"Writing to {host} timed out.") from None
    except aiohttp.InvalidURL:
        raise ToolError("InvalidURLError", f"{host} is not a valid host.") from None
    except aiohttp.ClientConnectionError:
        raise ToolError("ConnectionError", f"{host} closed the connection before it had answered.") from None
    except (aiohttp.ClientError, HttpProcessingError):
        raise ToolError("ProtocolError", f"The response from {host} is cut short, or is not valid HTTP.") from None
    except ValueError:
        raise ToolError("InvalidRequest", "The URL, a header or a field's name cannot be sent in HTTP.") from None


def _not_connected(host: str | None, error: aiohttp.ClientConnectorError) -> ToolError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "")
        return ToolError("TLSError", f"The certificate of {host} is not trusted: {reason}")
    cause = error.os_error
    if isinstance(cause, EgressDenied):
        return ToolError("EgressDenied", str(cause))
    if isinstance(error, aiohttp.ClientSSLError):
        return ToolError("TLSError", f"The TLS handshake with {host} failed: {cause.strerror}")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return ToolError("ConnectionError", f"The host {host} was not found.")
    return ToolError(
        "ConnectionError", f"Cannot connect to {host}: {os.strerror(cause.errno) if cause.errno else cause}"
    )
