"""The kind of source `openapi`. Its content is the document."""

from __future__ import annotations

import asyncio

from tailrace_tools.catalog.credentials import Access
from tailrace_tools.catalog.source import Connection, Source
from tailrace_tools.http.servicer import HttpServicer


class Config(Access):
    base_url: str = ""
    """In place of the document's first server."""


async def open_api(http: HttpServicer, source: Source, content: bytes) -> Connection:
    return await asyncio.to_thread(_service, http, source.config_as(Config), content)


def _service(http: HttpServicer, config: Config, content: bytes) -> Connection:
    from tailrace_tools.openapi.service import Service  # Most installations have no such source.

    return Service(http, content, config.base_url, config.credentials())
