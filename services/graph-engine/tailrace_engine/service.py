"""Puts the engine together, and serves it."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from tailrace.admin.v1 import cases_pb2 as cases_pb
from tailrace.admin.v1 import console_pb2 as console_pb
from tailrace.admin.v1 import knowledge_pb2 as knowledge_keys_pb
from tailrace.admin.v1 import passes_pb2 as passes_pb
from tailrace.admin.v1 import runs_pb2 as run_admin_pb
from tailrace.admin.v1 import service_pb2 as admin_pb
from tailrace.admin.v1 import tools_pb2 as tool_admin_pb
from tailrace.apps.v1 import description_pb2
from tailrace.forms.v1 import service_pb2 as forms_pb
from tailrace.knowledge.v1 import service_pb2 as knowledge_pb
from tailrace.relay.v1 import service_pb2 as relay_pb
from tailrace.runs.v1 import service_pb2 as runs_pb
from tailrace.tools.v1 import plugins_pb2 as plugins_pb
from tailrace.tools.v1 import sources_pb2 as sources_pb
from tailrace.triggers.v1 import service_pb2 as triggers_pb
from tailrace.uploads.v1 import service_pb2 as uploads_pb
from tailrace_engine import metrics
from tailrace_engine.agents import Agents
from tailrace_engine.api.admin import AdminServicer
from tailrace_engine.api.callers import Callers
from tailrace_engine.api.cases import CaseServicer
from tailrace_engine.api.console import ConsoleServicer
from tailrace_engine.api.description import DescriptionServicer
from tailrace_engine.api.files import FileServicer
from tailrace_engine.api.forms import FormServicer
from tailrace_engine.api.front_ends import front_end_endpoints
from tailrace_engine.api.knowledge import KnowledgeKeyServicer, KnowledgeServicer
from tailrace_engine.api.passes import PassServicer
from tailrace_engine.api.plugins import PluginServicer
from tailrace_engine.api.relay import RelayServicer
from tailrace_engine.api.run_admin import RunAdminServicer
from tailrace_engine.api.runs import RunServicer
from tailrace_engine.api.tools import SourceServicer, ToolAdminServicer
from tailrace_engine.api.triggers import TriggerServicer, WebhookUrls
from tailrace_engine.asides import Asides
from tailrace_engine.cases.recording import Recorder
from tailrace_engine.cases.stage import Stage
from tailrace_engine.catalog import Catalog
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.layers.stack import layer_stack
from tailrace_engine.needs import Needs
from tailrace_engine.running.admission import Admission
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.backfill import backfill
from tailrace_engine.running.children import Children
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.forks import Forks
from tailrace_engine.running.live import Surroundings
from tailrace_engine.running.others import Others
from tailrace_engine.running.recovery import Recovery
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.starting import Starter
from tailrace_engine.running.timers import Timers
from tailrace_engine.sandbox import Sandbox
from tailrace_engine.store.schema import SCHEMA
from tailrace_engine.store.stores import Stores
from tailrace_engine.tools import Tools
from tailrace_files import Storage
from tailrace_models import Models
from tailrace_rpc.channels import Peer
from tailrace_rpc.ids import new_id
from tailrace_rpc.serving import Endpoint, StartError, serving
from tailrace_settings import Settings
from tailrace_store import Vault, open_database

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    """Left in the ordinary way, it drains first. Cancelled, it stops at once."""
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(settings, SCHEMA))
        engine_id = new_id() if settings.nats_url else ""
        stores, cluster = Stores(database, Vault(settings.secret("encryption_key")), engine_id), None
        if settings.nats_url:
            from tailrace_engine.cluster.cluster import Cluster

            cluster = Cluster(settings, stores, engine_id)
        elif not await stack.enter_async_context(database.sole_use("engine")):
            raise StartError(
                "Another engine is using the database. To run several, set TAILRACE_NATS_URL."
                if settings.database_url
                else f"Another engine is using {settings.data_dir}. Stop it, or choose another --data-dir."
            )
        models = Models(settings)
        stack.push_async_callback(models.close)
        peers = [
            Peer(address, settings.secret("service_token"), settings.tls)
            for address in (settings.sandbox_address, settings.tools_address, settings.agents_address)
        ]
        for peer in peers:
            await stack.enter_async_context(peer.channel)
        engine = _Engine(
            settings, stores, cluster or Others(), models, Sandbox(peers[0]), Tools(peers[1]), Agents(peers[2])
        )
        await engine.catalog.follow_settings()
        if cluster:
            await stack.enter_async_context(cluster.joined(engine.runs, engine.admission, peers))
        else:
            await Recovery(engine.runs, engine.admission).begin()

        server = await stack.enter_async_context(
            serving(settings.engine_address, engine.endpoints(), settings, peers, settings.grpc_port)
        )
        stack.push_async_callback(engine.runs.close)
        for timer in engine.timers.expire_forms, engine.timers.fire_schedules, engine.timers.prune:
            engine.runs.spawn(timer())
        engine.runs.spawn(backfill(engine.runs))
        sources = [*(["TAILRACE_MODEL_BASE_URL"] if settings.model_base_url else []), *models.router.available()]
        log.info(
            "Models: %s", ", ".join(sources) or "none. Set TAILRACE_MODEL_BASE_URL, or a key such as OPENAI_API_KEY."
        )
        yield
        await server.withdraw()
        await engine.admission.drain(settings.drain_seconds)


class _Engine:
    def __init__(
        self,
        settings: Settings,
        stores: Stores,
        others: Others,
        models: Models,
        sandbox: Sandbox,
        tools: Tools,
        agents: Agents,
    ) -> None:
        self.settings = settings
        self.storage = Storage(settings)
        self.tools = tools
        self.agents, self.models = agents, models
        ports = {
            "models": models,
            "sandbox": sandbox,
            "tools": tools,
            "files": self.storage,
            "limits": settings.limits,
            "agents": agents,
            "ask_seconds": settings.agents.ask_seconds,
        }
        self.catalog = Catalog(settings, stores.apps, ports, others)
        self.stage = Stage(ports, settings.limits)
        self.needs = Needs(settings, self.catalog, models, sandbox, tools, agents)
        ledger, attachments = Ledger(settings, stores.runs, others), Attachments(self.storage, tools)
        self.runs = Runs(
            self.catalog,
            ledger,
            Surroundings(stores, layer_stack(settings, ledger), settings.limits.value_bytes, others, self.storage),
        )
        metrics.ACTIVE.follow((), lambda: len(self.runs.live))
        self.admission = Admission(settings, self.runs)
        self.starter = Starter(self.runs, self.needs, ledger, attachments, self.admission)
        self.asides = Asides(models, ledger, stores.expenses)
        self.commands = Commands(self.runs, attachments)
        # Nodes start runs, and runs are made of nodes. Nothing is compiled before this port is there.
        self.children = ports["children"] = Children(
            settings.tools, self.catalog, self.runs, self.starter, self.commands, attachments
        )
        self.timers = Timers(settings, stores, self.catalog, self.starter, self.commands)

    def endpoints(self) -> list[Endpoint]:
        catalog, runs, starter, commands = self.catalog, self.runs, self.starter, self.commands
        admin_token, service_token = self.settings.secret("admin_token"), self.settings.secret("service_token")
        callers, urls = Callers(catalog, runs, admin_token), WebhookUrls(self.settings)
        sources = SourceServicer(self.tools, catalog)
        run_admin = RunAdminServicer(
            runs, commands, Forks(catalog, runs, starter), Recorder(runs, self.storage, self.stage)
        )
        keys = runs.stores.knowledge_keys
        admin = AdminServicer(catalog, runs.stores.apps, self.needs, urls, sources)
        console = ConsoleServicer(catalog, self.needs, starter, self.agents, self.models, sources, self.storage)
        return [
            Endpoint(console_pb.DESCRIPTOR, console, admin_token),
            Endpoint(passes_pb.DESCRIPTOR, PassServicer(self.settings, commands, self.storage), token=None),
            Endpoint(knowledge_pb.DESCRIPTOR, KnowledgeServicer(self.tools.peer, keys, admin_token), token=None),
            Endpoint(knowledge_keys_pb.DESCRIPTOR, KnowledgeKeyServicer(keys), admin_token),
            Endpoint(sources_pb.DESCRIPTOR, sources, admin_token),
            Endpoint(plugins_pb.DESCRIPTOR, PluginServicer(self.tools), admin_token),
            Endpoint(tool_admin_pb.DESCRIPTOR, ToolAdminServicer(self.tools, self.children), admin_token),
            Endpoint(runs_pb.DESCRIPTOR, RunServicer(catalog, callers, runs, starter, commands), token=None),
            Endpoint(description_pb2.DESCRIPTOR, DescriptionServicer(catalog), token=None),
            Endpoint(forms_pb.DESCRIPTOR, FormServicer(callers, commands), token=None),
            Endpoint(uploads_pb.DESCRIPTOR, FileServicer(catalog, self.storage, runs.stores.end_users), token=None),
            *front_end_endpoints(
                catalog, runs, commands, self.asides, self.tools, self.storage, self.settings.limits.file_bytes
            ),
            Endpoint(relay_pb.DESCRIPTOR, RelayServicer(catalog, starter), service_token, internal=True),
            Endpoint(
                triggers_pb.DESCRIPTOR,
                TriggerServicer(catalog, starter, self.storage, urls),
                service_token,
                internal=True,
            ),
            Endpoint(admin_pb.DESCRIPTOR, admin, admin_token),
            Endpoint(run_admin_pb.DESCRIPTOR, run_admin, admin_token),
            Endpoint(cases_pb.DESCRIPTOR, CaseServicer(self.stage), admin_token),
        ]
