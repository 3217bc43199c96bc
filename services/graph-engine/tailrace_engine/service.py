"""Puts the engine together, and serves it."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from tailrace.admin.v1 import service_pb2 as admin_pb
from tailrace.relay.v1 import service_pb2 as relay_pb
from tailrace.runs.v1 import service_pb2 as runs_pb
from tailrace.uploads.v1 import service_pb2 as uploads_pb
from tailrace_engine.api.admin import AdminServicer
from tailrace_engine.api.files import FileServicer
from tailrace_engine.api.relay import RelayServicer
from tailrace_engine.api.runs import RunServicer
from tailrace_engine.catalog import Catalog
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.layers.stack import layer_stack
from tailrace_engine.needs import Needs
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.live import Surroundings
from tailrace_engine.running.runs import Runs
from tailrace_engine.sandbox import Sandbox
from tailrace_engine.store.apps import AppStore
from tailrace_engine.store.commits import Committer
from tailrace_engine.store.conversations import ConversationStore
from tailrace_engine.store.database import open_database
from tailrace_engine.store.runs import RunStore
from tailrace_engine.store.vault import Vault
from tailrace_engine.tools import Tools
from tailrace_files import Storage
from tailrace_models import Models
from tailrace_rpc.channels import Peer
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        database = stack.enter_context(open_database(settings.data_dir))
        service_token, vault = settings.secret("service_token"), Vault(settings.secret("encryption_key"))
        models = Models(settings)
        stack.push_async_callback(models.close)
        peers = [Peer(address, service_token) for address in (settings.sandbox_address, settings.tools_address)]
        for peer in peers:
            await stack.enter_async_context(peer.channel)
        sandbox, tools, storage = Sandbox(peers[0]), Tools(peers[1]), Storage(settings)

        app_store, run_store = AppStore(database, vault), RunStore(database)
        catalog = Catalog(app_store, {"models": models, "sandbox": sandbox, "tools": tools, "files": storage})
        needs, ledger = Needs(settings, models, sandbox), Ledger(settings, run_store)
        layers = layer_stack(settings, ledger)
        surroundings = Surroundings(
            Committer(database), ConversationStore(database, vault), vault, layers, settings.limits.value_bytes
        )
        runs = Runs(catalog, run_store, needs, ledger, Attachments(storage, tools), surroundings)
        stack.push_async_callback(runs.close)
        await runs.recover()

        endpoints = [
            Endpoint(runs_pb.DESCRIPTOR, RunServicer(catalog, runs), token=None),
            Endpoint(uploads_pb.DESCRIPTOR, FileServicer(catalog, storage), token=None),
            Endpoint(relay_pb.DESCRIPTOR, RelayServicer(catalog, runs), service_token),
            Endpoint(admin_pb.DESCRIPTOR, AdminServicer(catalog, app_store, needs), settings.secret("admin_token")),
        ]
        public = [settings.with_port(settings.grpc_port)] if settings.grpc_port else []
        async with serving([settings.engine_address, *public], endpoints, settings.limits.request_bytes, peers):
            _report_models(settings, models)
            yield


def _report_models(settings: Settings, models: Models) -> None:
    sources = [*(["TAILRACE_MODEL_BASE_URL"] if settings.model_base_url else []), *models.router.available()]
    log.info("Models: %s", ", ".join(sources) or "none. Set TAILRACE_MODEL_BASE_URL, or a key such as OPENAI_API_KEY.")
