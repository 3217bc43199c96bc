"""Puts tool-execution together, and serves it."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from tailrace.tools.v1 import catalog_pb2, documents_pb2, http_pb2
from tailrace_files import Storage
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings
from tailrace_tools.builtin import time
from tailrace_tools.builtin.provider import Builtin
from tailrace_tools.catalog.servicer import CatalogServicer
from tailrace_tools.documents.servicer import DocumentServicer
from tailrace_tools.http.servicer import HttpServicer

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    storage, token = Storage(settings), settings.secret("service_token")
    async with (
        aclosing(HttpServicer(settings, storage)) as http,
        aclosing(DocumentServicer(settings, storage)) as documents,
    ):
        providers = [Builtin("time", time.TOOLS)]
        endpoints = [
            Endpoint(http_pb2.DESCRIPTOR, http, token),
            Endpoint(documents_pb2.DESCRIPTOR, documents, token),
            Endpoint(catalog_pb2.DESCRIPTOR, CatalogServicer(settings, providers), token),
        ]
        async with serving([settings.tools_address], endpoints, settings.limits.request_bytes):
            log.info("Apps may call public addresses%s.", settings.egress_allow and f", and {settings.egress_allow}")
            yield
