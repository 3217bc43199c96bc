"""Puts tool-execution together, and serves it."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from tailrace.tools.v1 import catalog_pb2, documents_pb2, http_pb2
from tailrace_files import Storage
from tailrace_rpc.channels import Peer
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings
from tailrace_tools.builtin import time, webscraper
from tailrace_tools.builtin.code import Code
from tailrace_tools.builtin.provider import Builtin
from tailrace_tools.catalog.servicer import CatalogServicer
from tailrace_tools.documents.pool import Pool
from tailrace_tools.documents.servicer import DocumentServicer
from tailrace_tools.http.servicer import HttpServicer

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    storage, token = Storage(settings), settings.secret("service_token")
    sandbox = Peer(settings.sandbox_address, token)
    async with (
        sandbox.channel,
        aclosing(HttpServicer(settings, storage)) as http,
        aclosing(Pool(settings)) as readers,
    ):
        providers = [Builtin("time", time.TOOLS), Code(sandbox), Builtin("webscraper", webscraper.tools(http, readers))]
        endpoints = [
            Endpoint(http_pb2.DESCRIPTOR, http, token),
            Endpoint(documents_pb2.DESCRIPTOR, DocumentServicer(storage, readers), token),
            Endpoint(catalog_pb2.DESCRIPTOR, CatalogServicer(settings, providers), token),
        ]
        async with serving([settings.tools_address], endpoints, settings.limits.request_bytes):
            log.info("Apps may call public addresses%s.", settings.egress_allow and f", and {settings.egress_allow}")
            yield
