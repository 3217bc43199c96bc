"""Says which layers an agent node's agent is made of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import msgspec

from tailrace.agents.v1.service_pb2 import Layer
from tailrace.executions import Values
from tailrace.files import files_in
from tailrace_dsl.agents import Equipment
from tailrace_engine.bindings import Binder
from tailrace_engine.core.behaviour import Call, Need, Turn
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, as_text
from tailrace_engine.nodes.agent_tools import Binding
from tailrace_engine.nodes.knowledge_search import Search, SearchConfig

SHELL = Need("layer", "runtime")
_EXECUTION = {"execution": "execution_context"}


class Composition:
    def __init__(self, equipment: Equipment, bindings: Sequence[Binding], model: Values | None) -> None:
        self._equipment = equipment
        self._model = model
        self._knowledge = [
            (one, Template(one.query), Search(SearchConfig.model_validate(one.search), one.datasets))
            for one in equipment.knowledge
        ]
        self._shell = next((binding for binding in bindings if binding.provider == "shell"), None)
        self._asks = any(binding.provider == "human" for binding in bindings)
        self._tools = [binding for binding in bindings if binding.provider not in ("shell", "human")]

    def needs(self) -> Iterator[Need]:
        yield from (need for binding in self._tools for need in binding.needs)
        yield from (need for _, _, search in self._knowledge for need in search.needs)
        yield from (Need("asset", asset.name) for asset in self._equipment.assets if asset.content is None)
        yield from (Need("feature", name) for name in self._equipment.lacking)
        if self._shell:
            yield SHELL

    def layers(
        self, parameters: Values, turns: Sequence[Turn], scope: Scope, call: Call, spare_shell: bool
    ) -> Iterator[Layer]:
        equipment, (app_id, user) = self._equipment, call.owner
        workspace = scope.get(("sys", "conversation_id"), "") or scope.get(("sys", "workflow_run_id"))
        yield _layer(
            "execution_context",
            {"app_id": app_id, "user": user, "key": call.idempotency_key, "workspace": f"{workspace}{call.lane or ''}"},
        )
        texts = {name: as_text(parameters.get(name)) for name in ("instruction", "query")}
        yield _layer("prompt", {**texts, "files": files_in(parameters.get("files"))})
        yield _layer("history", {"turns": [turn._asdict() for turn in turns]})
        if self._model:
            yield _layer("model", self._model, **_EXECUTION)
        for type_id, is_plugin in ("core_tools", False), ("plugin_tools", True):
            if tools := [one.config(scope) for one in self._tools if ("/" in one.provider) == is_plugin]:
                yield _layer(type_id, {"tools": tools}, **_EXECUTION)
        if equipment.knowledge:
            sets = [
                one.model_dump(exclude={"search"}) | {"query": query.render(scope), "wishes": search.wishes(scope)}
                for one, query, search in self._knowledge
            ]
            yield _layer("knowledge_base", {"knowledge": sets}, **_EXECUTION)
        if equipment.note or equipment.assets:
            yield _layer("config", equipment.model_dump(include={"note", "assets"}))
        if equipment.outputs:
            yield _layer(
                "output",
                {
                    "schema": equipment.outputs,
                    "retries": equipment.output_retries,
                    "defaults": equipment.output_defaults,
                },
            )
        if self._asks:
            yield _layer("ask_human", {})
        if self._shell or spare_shell:
            secrets = {name: as_text(scope.get(secret.value, "")) for name, secret in equipment.secrets.items()}
            runtime = {"environment": equipment.environment | secrets, "secrets": list(secrets.values())}
            yield _layer("runtime", runtime, history="history", **_EXECUTION)
            yield _layer(
                "shell",
                {"needs_approval": bool(self._shell and self._shell.entry.requires_approval)},
                runtime="runtime",
            )


def bound(equipment: Equipment, binder: Binder) -> Equipment:
    knowledge = [
        one.model_copy(update={"datasets": [binder.local("dataset", name) for name in one.datasets]})
        for one in equipment.knowledge
    ]
    assets = [
        one.model_copy(update={"content": binder.get("asset", one.name) or one.content}) for one in equipment.assets
    ]
    return equipment.model_copy(update={"knowledge": knowledge, "assets": assets})


def _layer(type_id: str, config: Values, **dependencies: str) -> Layer:
    return Layer(name=type_id, type=type_id, config_json=msgspec.json.encode(config), dependencies=dependencies)
