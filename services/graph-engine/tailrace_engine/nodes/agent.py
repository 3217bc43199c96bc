"""agent: resolves a strategy, invokes it, and turns what it says into events and outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from grpc.aio import AioRpcError
from pydantic import TypeAdapter

from tailrace.agents.v1 import service_pb2 as pb
from tailrace.executions import Form, Outcome, Values
from tailrace.usage import Usage
from tailrace_dsl.agents import Equipment
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.agents import Agents
from tailrace_engine.bindings import Binder
from tailrace_engine.core.behaviour import Call, Doubt, Need, NodeError, Resumable, Suspended, keeping
from tailrace_engine.core.citations import citations_in
from tailrace_engine.core.diary import Diary
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, require
from tailrace_engine.nodes.agent_layers import SHELL, Composition, bound
from tailrace_engine.nodes.agent_tools import Binding, Entry
from tailrace_engine.nodes.model import Memory, model_needs, recall
from tailrace_models import Models

if TYPE_CHECKING:
    from tailrace_engine.running.children import Children

_entries = TypeAdapter(list[Entry])


class Parameter(Shape):
    type: Literal["constant", "mixed", "variable", "parts"] = "constant"
    value: Any = None

    @property
    def is_model(self) -> bool:
        names = [self.value.get(key) for key in ("provider", "model")] if isinstance(self.value, dict) else [None]
        return all(name and isinstance(name, str) for name in names)

    @property
    def is_tools(self) -> bool:
        return isinstance(self.value, list) and any(isinstance(one, dict) and "tool_name" in one for one in self.value)

    @property
    def is_known(self) -> bool:
        """Before any run."""
        if self.type == "variable":
            return not self.value
        return self.type != "parts" and not (isinstance(self.value, str) and Template(self.value).selectors)

    def read(self, scope: Scope) -> Any:
        if self.type == "variable":
            return require(scope, tuple(map(str, self.value))) if self.value else None
        return _each_leaf(self._split, lambda leaf: leaf.render(scope) if isinstance(leaf, Template) else leaf)

    @cached_property
    def _split(self) -> Any:
        return Template(tuple(self.value)) if self.type == "parts" else _each_leaf(self.value, _as_template)


class Config(Shape):
    agent_strategy_provider_name: Text = ""
    agent_strategy_name: Text = ""
    agent_parameters: dict[Text, Parameter] = {}
    memory: Memory | None = None
    equipment: Equipment = Equipment()


class Agent(Resumable):
    def __init__(
        self, config: Config, *, agents: Agents, models: Models, ask_seconds: float, children: Children, binder: Binder
    ) -> None:
        self._children = children
        self._config, self._agents, self._models = config, agents, models
        self._ask_seconds = ask_seconds
        parameters = config.agent_parameters
        choices = [one.value for one in parameters.values() if one.is_model]
        self._model = choices[0] if choices else None
        listed = {name: _entries.validate_python(one.value) for name, one in parameters.items() if one.is_tools}
        # A strategy is told which tools it has, and never their settings, which may hold a key.
        shown = {"type", "provider_name", "tool_name"}
        self._tools = {
            name: [one.model_dump(include=shown) for one in entries if one.enabled] for name, entries in listed.items()
        }
        bindings = [Binding(entry, binder) for entries in listed.values() for entry in entries if entry.enabled]
        self._composition = Composition(bound(config.equipment, binder), bindings, self._model)
        self._strategy = Need("strategy", f"{config.agent_strategy_provider_name}/{config.agent_strategy_name}")
        of_models = [need for choice in choices for need in model_needs(choice["provider"], choice["model"])]
        self.needs = [self._strategy, *of_models, *self._composition.needs()]

    def stands_alone(self, diary: Diary) -> bool:
        return not any(note.in_workspace for note in diary.notes)

    async def review(self) -> Sequence[Doubt]:
        try:
            manifest = await self._agents.manifest(self._strategy)
        except AioRpcError:
            return ()  # The strategy is an unmet need, and checks its parameters when it runs.
        faults = []
        for declared in manifest.parameters if manifest else ():
            given = self._config.agent_parameters.get(declared.name, Parameter())
            try:
                if given.is_known:
                    declared.check(self._tools.get(declared.name, given.value))
            except ValueError as error:
                faults.append(Doubt(f"The parameter {error}", f"Correct agent_parameters.{declared.name}.", fatal=True))
        return faults

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        config, start = self._config, call.diary.start
        if start is None:
            call.begin(start := (await self._start(scope, call)).SerializeToString())
        request = pb.Start.FromString(start)
        with keeping(Outcome(inputs=msgspec.json.decode(request.parameters_json))) as outcome:
            try:
                text, last = await self._agents.run(request, call, self._children.run)
            finally:
                outcome.usage = sum((note.usage for note in call.diary.notes if note.usage), Usage())
            if last.HasField("failure"):
                raise NodeError(last.failure.type, last.failure.message)
            if last.HasField("suspension"):
                raise self._suspended(last.suspension)
            given = msgspec.json.decode(last.outputs_json)
            found = given.pop("__passages", None)
            outcome.citations = citations_in(outcome.inputs.get("context")) + citations_in(found)
            if config.equipment.outputs is None:  # Dify's classic shape.
                given["json"] = [*_log_states(call.diary), *(given["json"] or [{"data": []}])]
            else:
                given["json"] = given["json"] or {}
            outcome.outputs = {"text": text, "usage": outcome.usage.as_dify()} | given
            return outcome

    async def _start(self, scope: Scope, call: Call) -> pb.Start:
        config, turns = self._config, []
        parameters = {name: one.read(scope) for name, one in config.agent_parameters.items() if name not in self._tools}
        parameters |= self._tools
        if config.memory and self._model:
            route = self._models.router.route(self._model["provider"], self._model["model"])
            beside = "".join(str(parameters.get(name) or "") for name in ("instruction", "query"))
            window = config.memory.window.model_copy(update={"enabled": True})  # As in Dify's agent node.
            turns = await recall(call, window, route, self._model.get("completion_params") or {}, beside)
        if "files" not in parameters:
            turns = [turn._replace(files=()) for turn in turns]
        spare_shell = config.equipment.shell_if_present and not await self._agents.fix_for(SHELL)
        return pb.Start(
            provider=config.agent_strategy_provider_name,
            strategy=config.agent_strategy_name,
            parameters_json=msgspec.json.encode(parameters),
            layers=self._composition.layers(parameters, turns, scope, call, spare_shell),
        )

    def _suspended(self, suspension: pb.Suspension) -> Suspended:
        if not suspension.position:
            return Suspended()
        return Suspended(
            partial(self._form, msgspec.json.decode(suspension.form_json)), (suspension.position, suspension.digest)
        )

    def _form(self, asked: Values, token: str, now: float) -> Form:
        parts = [asked["content"]]
        for field in asked["fields"]:
            parts[-1] += f"\n\n{field.get('label') or field['output_variable_name']}: "
            parts += [field["output_variable_name"], ""]
        return Form(token, parts, asked["fields"], asked["actions"], {}, now + self._ask_seconds)


def _each_leaf(value: Any, change: Callable[[Any], Any]) -> Any:
    """References are expanded leaf by leaf, so that what a variable holds cannot change the structure."""
    if isinstance(value, dict):
        return {key: _each_leaf(item, change) for key, item in value.items()}
    return [_each_leaf(item, change) for item in value] if isinstance(value, list) else change(value)


def _as_template(leaf: Any) -> Any:
    return Template(leaf) if isinstance(leaf, str) and "{{#" in leaf else leaf


def _log_states(diary: Diary) -> list[Values]:
    return [
        {
            "id": log.id,
            "parent_id": log.parent_id or None,
            "label": log.label,
            "status": log.status,
            "error": log.error or None,
            "data": log.data,
        }
        for log in diary.logs.values()
    ]
