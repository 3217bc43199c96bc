"""Puts tool-execution together, and serves it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial

from tailrace.knowledge.v1 import service_pb2 as knowledge_pb2
from tailrace.tools.v1 import catalog_pb2, documents_pb2, http_pb2, plugins_pb2, sources_pb2, strategies_pb2
from tailrace_files import Storage
from tailrace_models import Models
from tailrace_rpc.channels import Peer
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings
from tailrace_store import Vault, open_database
from tailrace_tools.apps import open_app
from tailrace_tools.builtin import time, webscraper
from tailrace_tools.builtin.audio import Audio
from tailrace_tools.builtin.code import Code
from tailrace_tools.builtin.provider import Builtin
from tailrace_tools.catalog.admin import SourceServicer
from tailrace_tools.catalog.catalog import Catalog
from tailrace_tools.catalog.servicer import CatalogServicer
from tailrace_tools.catalog.source import Kind
from tailrace_tools.catalog.sources import Sources
from tailrace_tools.documents.pool import Pool
from tailrace_tools.documents.servicer import DocumentServicer
from tailrace_tools.http.servicer import HttpServicer
from tailrace_tools.knowledge.assembly import Knowledge
from tailrace_tools.mcp.kind import Mcp
from tailrace_tools.mcp.named import NamedServers
from tailrace_tools.openapi.kind import open_api
from tailrace_tools.plugins.admin import PluginServicer
from tailrace_tools.plugins.builds import Builds
from tailrace_tools.plugins.installed import Installed, open_plugin
from tailrace_tools.plugins.ports import Ports
from tailrace_tools.plugins.strategies import StrategyServicer
from tailrace_tools.store.plugin_values import PluginValues
from tailrace_tools.store.schema import SCHEMA
from tailrace_tools.store.sources import SourceStore

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    # What the operator has installed may be kept apart from the data of runs, and has a key of its own then.
    home = settings.model_copy(update={"data_dir": settings.tools_dir or settings.data_dir})
    storage, token, models = Storage(settings), settings.secret("service_token"), Models(settings)
    sandbox, catalog = Peer(settings.sandbox_address, token, settings.tls), Catalog(settings)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(models.close)
        await stack.enter_async_context(sandbox.channel)
        database, vault = (
            await stack.enter_async_context(open_database(home, SCHEMA)),
            Vault(home.secret("encryption_key")),
        )
        http = await stack.enter_async_context(aclosing(HttpServicer(settings, storage)))
        readers = await stack.enter_async_context(aclosing(Pool(settings)))
        knowledge = await stack.enter_async_context(aclosing(Knowledge(settings, database, readers, models)))
        builtin = [Builtin("time", time.TOOLS), Code(sandbox), Builtin("webscraper", webscraper.tools(http, readers))]
        values, builds = PluginValues(database, vault), Builds(home.data_dir / "plugins")
        ports = await stack.enter_async_context(
            aclosing(Ports(settings, storage, models, catalog, http, values, builds))
        )
        mcp = Mcp(settings, storage, http)
        named = await stack.enter_async_context(aclosing(NamedServers(mcp)))
        builtin += [Builtin("audio", Audio(settings.audio, models, storage).tools), Builtin("mcp", named.tools)]
        kinds: dict[str, Kind] = {
            "app": open_app,
            "mcp": mcp.open,
            "openapi": partial(open_api, http),
            "plugin": partial(open_plugin, ports),
        }
        sources = await stack.enter_async_context(aclosing(Sources(settings, SourceStore(database, vault), kinds)))
        plugins = Installed(ports, sources)
        sources.after_change.append(plugins.sweep)
        stack.callback(asyncio.create_task(plugins.keep_sweeping()).cancel)
        catalog.providers += [*builtin, knowledge.provider, sources]
        reserved = [*(provider.name for provider in builtin), knowledge.provider.name]
        admin = SourceServicer(catalog, sources, reserved, settings.tools.seconds)
        endpoints = [
            Endpoint(http_pb2.DESCRIPTOR, http, token),
            Endpoint(documents_pb2.DESCRIPTOR, DocumentServicer(storage, readers), token),
            Endpoint(catalog_pb2.DESCRIPTOR, CatalogServicer(catalog), token),
            Endpoint(sources_pb2.DESCRIPTOR, admin, token),
            Endpoint(knowledge_pb2.DESCRIPTOR, knowledge.servicer, token),
            Endpoint(plugins_pb2.DESCRIPTOR, PluginServicer(plugins), token),
            Endpoint(strategies_pb2.DESCRIPTOR, StrategyServicer(plugins), token),
        ]
        server = await stack.enter_async_context(serving(settings.tools_address, endpoints, settings))
        log.info("Apps may call public addresses%s.", settings.egress_allow and f", and {settings.egress_allow}")
        yield
        await server.drain()
