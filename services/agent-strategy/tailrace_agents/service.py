"""Puts agent-strategy together, and serves it."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import msgspec
from opentelemetry.trace import SpanKind

from tailrace import strategies
from tailrace.agents.v1 import service_pb2 as pb
from tailrace.chat import ModelError
from tailrace.executions import Values
from tailrace.strategies.manifest import check_parameters
from tailrace_agents.catalog import Catalog
from tailrace_agents.compositor import Compositor, Layer
from tailrace_agents.layers.conversation import ExecutionContext
from tailrace_agents.layers.model import Model
from tailrace_agents.layers.table import SHELL_LAYERS, register_layers, register_shell
from tailrace_agents.plugins.remote import CutOff, Plugins
from tailrace_agents.plugins.strategy import PluginStrategy
from tailrace_agents.registry import Registry
from tailrace_agents.session import Session
from tailrace_agents.shell import Workspaces
from tailrace_files import Storage
from tailrace_models import Models, NotConfigured
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of
from tailrace_rpc.channels import Peer
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        token, models, compositor = settings.secret("service_token"), Models(settings), Compositor()
        stack.push_async_callback(models.close)
        tools, sandbox = (
            Peer(address, token, settings.tls) for address in (settings.tools_address, settings.sandbox_address)
        )
        for peer in tools, sandbox:
            await stack.enter_async_context(peer.channel)
        catalog, plugins = Catalog(tools), Plugins(tools)
        register_layers(compositor, models, Storage(settings), catalog)
        adapt = partial(PluginStrategy, plugins=plugins, catalog=catalog, models=models)
        registry = Registry(settings.agents.strategies_dir, plugins, adapt)
        servicer = AgentServicer(registry, compositor, Workspaces(sandbox, settings))
        server = await stack.enter_async_context(
            serving(settings.agents_address, [Endpoint(pb.DESCRIPTOR, servicer, token)], settings)
        )
        report = asyncio.create_task(servicer.report())
        stack.callback(report.cancel)
        yield
        await server.drain()


class AgentServicer:
    def __init__(self, registry: Registry, compositor: Compositor, workspaces: Workspaces) -> None:
        self._registry = registry
        self._compositor = compositor
        self._workspaces = workspaces
        self._has_shell = False

    async def report(self) -> None:
        log.info(
            "Strategies: %s", ", ".join(installed.manifest.identity.name for installed in self._registry.installed)
        )
        log.info("%s", await self._why_no_shell() or "Agents can lease a shell.")

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        manifests = [msgspec.json.encode(manifest) for manifest in await self._registry.manifests()]
        fix = await self._why_no_shell()
        return pb.DescribeResponse(
            manifests_json=manifests, absent_layers=dict.fromkeys(SHELL_LAYERS if fix else (), fix)
        )

    async def RunAgent(self, requests: AsyncIterator[pb.RunAgentRequest], context: Context) -> None:
        start = (await anext(requests)).start
        session = Session(start.recorded)
        # Left to the first write, it would be sent twice if the caller ended the call before that write returned.
        await context.send_initial_metadata(())

        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": start.strategy}

        async def answer() -> None:
            with tracing.span(f"invoke_agent {start.strategy}", SpanKind.SERVER, attributes, metadata_of(context)):
                invocation = asyncio.create_task(self._invoke(start, session))
                try:
                    await session.send_to(context)
                finally:
                    invocation.cancel()
                await asyncio.wait([invocation])  # Its lease is released before the caller hears that it is over.
            await context.write(session.last_response())

        # The caller ends the call. A confirmation that met a closed stream would cost it the responses still unread.
        answering = asyncio.create_task(answer())
        try:
            async for request in requests:
                await session.hear(request)
        finally:
            answering.cancel()

    async def _why_no_shell(self) -> str:
        fix = "" if self._has_shell else await self._workspaces.why_unavailable()
        if not fix and not self._has_shell:
            register_shell(self._compositor, self._workspaces)
            self._has_shell = True
        return fix

    async def _invoke(self, start: pb.Start, session: Session) -> None:
        try:
            session.end(outputs_json=msgspec.json.encode(await self._outputs(start, session)))
        except Exception as error:
            known = isinstance(error, strategies.StrategyError | ModelError | NotConfigured)
            where = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(where.filename).name}, line {where.lineno}"
            message = str(error) if known else f"The strategy raised {type(error).__name__} in {place}: {error}"
            session.end(
                failure=pb.Failure(type=type(error).__name__, message=message, passing=isinstance(error, CutOff))
            )

    async def _outputs(self, start: pb.Start, session: Session) -> Values:
        manifest, make = await self._registry.find(start.provider, start.strategy)
        try:
            parameters = check_parameters(manifest.parameters, msgspec.json.decode(start.parameters_json))
        except ValueError as error:
            raise strategies.StrategyError(f"The parameter {error}.") from None
        if any(layer.type in SHELL_LAYERS for layer in start.layers):
            await self._why_no_shell()
        layers, context = self._compositor.build(start.layers), strategies.Context(session)
        _connect(session, layers, strategy := make())
        texts: list[str] = []
        outputs: Values = {"json": []}
        async with AsyncExitStack() as scope:
            for layer in layers:
                await layer.enter(context, scope)
            session.tool_names = list(context.tools)
            async for message in strategy.invoke(parameters, context):
                if isinstance(message, strategies.Json):
                    outputs["json"].append(message.value)
                elif isinstance(message, strategies.Variable):
                    outputs[message.name] = message.value
                elif message:
                    session.add(text=message)
                    texts.append(message)
        text = "".join(texts)
        for layer in layers:
            outputs |= layer.outputs(text)
        return {"tool_calls": context.rounds} | outputs


def _connect(session: Session, layers: list[Layer], strategy: strategies.Strategy) -> None:
    for layer in layers:
        if isinstance(layer, Model):
            session.model = layer
        elif isinstance(layer, ExecutionContext):
            layer.caller = session
            if isinstance(strategy, PluginStrategy):
                strategy.execution = layer
