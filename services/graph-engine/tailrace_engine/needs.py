"""Finds what an app needs and this installation lacks."""

from __future__ import annotations

import json
import shlex
from typing import NamedTuple

from grpc import StatusCode
from grpc.aio import AioRpcError

from tailrace.tools.v1.catalog_pb2 import ChildApp
from tailrace_dsl import InvalidApp
from tailrace_engine.agents import Agents
from tailrace_engine.catalog import Catalog
from tailrace_engine.compiler import Program
from tailrace_engine.core.behaviour import Need
from tailrace_engine.layers.quota import quota_of
from tailrace_engine.sandbox import Sandbox
from tailrace_engine.tools import Tools
from tailrace_models import Models, NotConfigured
from tailrace_rpc.refusals import Refusal
from tailrace_settings import Settings

_ADVICE = {
    "feature": "This version of Tailrace lacks it, and will not ignore it. Turn {name} off in the file.",
    "node": "This version of Tailrace has no such node. Replace the node.",
}


_LEFT_OUT = {"secret": "Dify exports no secrets.", "asset": "Dify exports no skills or files."}
# What a binding of each kind takes, on the command line and in tailrace.toml.
_VALUES = {
    "tool": ("SOURCE", '"SOURCE"'),
    "dataset": ("BASE", '"BASE"'),
    "secret": ("VALUE", '{env = "VARIABLE"}'),
    "asset": ("@FILE", '"FILE"'),
}


class Unmet(NamedTuple):
    kind: str
    name: str
    fix: str
    node: str
    line: int


class Needs:
    def __init__(
        self, settings: Settings, catalog: Catalog, models: Models, sandbox: Sandbox, tools: Tools, agents: Agents
    ) -> None:
        self._catalog = catalog
        self._settings = settings
        self._models = models
        self._sandbox = sandbox
        self._tools = tools
        self._agents = agents

    async def unmet(self, app_id: str, program: Program, callers: tuple[str, ...] = ()) -> list[Unmet]:
        """`callers` are the apps that have this one as a tool."""
        return [
            Unmet(need.kind, need.name, fix, *where)
            for need, where in program.needs.items()
            if (fix := await self._fix(need, app_id, program, callers))
        ]

    async def _fix(self, need: Need, app_id: str, program: Program, callers: tuple[str, ...]) -> str:
        """Empty if the need is met."""
        match need.kind:
            case "model" | "price":
                provider, _, model = need.name.partition("/")
                try:
                    route = await self._models.prepare(provider, model)
                except NotConfigured as error:
                    return str(error) if need.kind == "model" else ""
                if need.kind == "model" or route.tariff.price or not self._has_cost_quota(app_id, program):
                    return ""
                return f'For the cost quota, set input_price and output_price under [models."{need.name}"].'
            case "sandbox" | "package":
                return await self._sandbox.fix_for(need)
            case "tool" | "dataset":
                try:
                    return await self._fix_in_catalog(need, app_id, program, callers)
                except AioRpcError as error:
                    return self._tools.remote.fix_for(error)
            case "secret" | "asset":
                return f"{_LEFT_OUT[need.kind]} Supply it{_how_to_bind(need.kind, need.name, app_id, program)}"
            case "strategy" | "layer":
                return await self._agents.fix_for(need)
            case _:
                return _ADVICE[need.kind].format(name=need.name)

    async def _fix_in_catalog(self, need: Need, app_id: str, program: Program, callers: tuple[str, ...]) -> str:
        """A tool's need names `provider/tool`, or `provider/*` for any tool of the provider."""
        if need.kind == "dataset":
            if (await self._tools.describe("knowledge", need.name)).tools:
                return ""
            how = _how_to_bind(need.kind, need.name, app_id, program)
            return (
                f"Make a knowledge base with `tailrace knowledge add BASE FILES`. If its name is another, bind it{how}"
            )
        provider, _, tool = need.name.rpartition("/")
        group = await self._tools.describe(provider, "" if tool == "*" else tool)
        if not group.tools:
            return f"{group.fix} To use another source, bind it{_how_to_bind('tool', provider, app_id, program)}"
        return (
            await self._fix_of_child(group.tools[0].app, (*callers, app_id)) if group.tools[0].HasField("app") else ""
        )

    async def _fix_of_child(self, child: ChildApp, callers: tuple[str, ...]) -> str:
        try:
            version = await self._catalog.child(child)
        except (InvalidApp, Refusal) as error:
            if isinstance(error, Refusal) and error.code is StatusCode.UNAVAILABLE:
                raise
            return f"Add the tool again, as its app cannot be used: {error}"
        unmet = [] if version.app_id in callers else await self.unmet(version.app_id, version.program, callers)
        return " ".join(f"Its app needs the {need.kind} {need.name}. {need.fix}" for need in unmet)

    def _has_cost_quota(self, app_id: str, program: Program) -> bool:
        quota = quota_of(self._settings, app_id, program.name)
        return quota.cost_per_run is not None or quota.cost_per_app is not None


def _how_to_bind(kind: str, local_name: str, app_id: str, program: Program) -> str:
    name, (argument, value) = program.binder.in_file(kind, local_name), _VALUES[kind]
    app, key = (json.dumps(text, ensure_ascii=False) for text in (program.name, name))
    in_settings = f"in tailrace.toml: `{key} = {value}` under [apps.{app}.{kind}s]."
    command = shlex.join(["tailrace", "bind", app_id, kind, name, argument])
    return f" with `{command}`, or {in_settings}" if app_id else f" {in_settings}"
