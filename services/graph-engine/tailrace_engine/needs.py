"""Finds what an app needs and this installation lacks."""

from __future__ import annotations

from typing import NamedTuple

from tailrace_engine.agents import Agents
from tailrace_engine.compiler import Program
from tailrace_engine.core.behaviour import Need
from tailrace_engine.layers.quota import quota_of
from tailrace_engine.sandbox import Sandbox
from tailrace_engine.tools import Tools
from tailrace_models import Models, NotConfigured
from tailrace_settings import Settings

_ADVICE = {
    "secret": "Dify exports no secrets. Give the environment variable {name} its value in the file.",
    "asset": "Dify exports no skills or files. Put its text in `content`, under config_skills or config_files.",
    "feature": "This version of Tailrace lacks it, and will not ignore it. Turn {name} off in the file.",
    "node": "This version of Tailrace has no such node. Replace the node.",
    "dataset": "This version of Tailrace has no knowledge bases. Take it out of the app.",
}


class Unmet(NamedTuple):
    kind: str
    name: str
    fix: str
    node: str
    line: int


class Needs:
    def __init__(self, settings: Settings, models: Models, sandbox: Sandbox, tools: Tools, agents: Agents) -> None:
        self._settings = settings
        self._models = models
        self._sandbox = sandbox
        self._tools = tools
        self._agents = agents

    async def unmet(self, app_id: str, program: Program) -> list[Unmet]:
        return [
            Unmet(need.kind, need.name, fix, *where)
            for need, where in program.needs.items()
            if (fix := await self._fix(need, app_id, program))
        ]

    async def _fix(self, need: Need, app_id: str, program: Program) -> str:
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
            case "tool":
                return await self._tools.fix_for(need)
            case "strategy" | "layer":
                return await self._agents.fix_for(need)
            case _:
                return _ADVICE[need.kind].format(name=need.name)

    def _has_cost_quota(self, app_id: str, program: Program) -> bool:
        quota = quota_of(self._settings, app_id, program.name)
        return quota.cost_per_run is not None or quota.cost_per_app is not None
