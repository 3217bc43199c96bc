"""Where an MCP server is. These hold keys, so messages use their `label` alone."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tailrace_tools.catalog.credentials import keys_among
from tailrace_tools.errors import ToolError

Pairs = tuple[tuple[str, str], ...]


class Launcher(NamedTuple):
    """Only the operator's config makes one."""

    label: str
    command: tuple[str, ...]
    environment: Pairs
    directory: str | None

    @property
    def secrets(self) -> list[str]:
        return [value for _, value in self.environment]

    @property
    def keys(self) -> list[str]:
        return keys_among(self.environment)


class Site(NamedTuple):
    label: str
    url: str
    headers: Pairs
    transport: str
    """The one to try first, as people spell it. Empty goes by the URL."""
    trusted: bool

    @property
    def secrets(self) -> list[str]:
        """Servers quote the key or the path that they refuse."""
        parts = urlsplit(self.url)
        words = [word for _, value in self.headers for word in value.split()[-1:]]
        return [self.url, parts.query, parts.path, *(value for _, value in parse_qsl(parts.query)), *words]

    @property
    def keys(self) -> list[str]:
        return keys_among([*self.headers, *parse_qsl(urlsplit(self.url).query)])

    @property
    def prefers_sse(self) -> bool:
        stated = self.transport.lower()
        return stated == "sse" or ("http" not in stated and urlsplit(self.url).path.rstrip("/").endswith("/sse"))


def host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise ToolError("InvalidURLError", "An MCP server's URL must be http:// or https://, and then a valid host.")
