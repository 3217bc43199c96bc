"""The agents of DSL 0.7.0, which an app or a node takes from the file's `agent_packages`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field, model_validator

from tailrace_dsl.agents import Asset, Data, agent_data, tool_entry
from tailrace_dsl.app import Variable
from tailrace_dsl.features import Features
from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_dsl.references import Part, split_references

_MARKER = re.compile(r"\[§([a-z_]+):([^:§]+)(?::([^§]*))?§\]")
_MOST_ROUNDS = 100
_USUAL_RETRIES = 2


class _Model(Shape):
    plugin_id: Text = ""
    model_provider: Text
    model: Text
    model_settings: Data = {}


class _Tools(Shape):
    dify_tools: list[Data] = []
    cli_tools: list[Data] = []


class _Dataset(Shape):
    id: Text
    name: Text = ""


class _Set(Shape):
    id: Text = ""
    name: Text = "knowledge"
    description: Text = ""
    datasets: list[_Dataset] = []
    mode: Text = Field(
        default="generated_query", validation_alias=AliasChoices(AliasPath("query", "mode"), "query_mode")
    )
    query: Text | None = Field(default="", validation_alias=AliasPath("query", "value"))
    retrieval: Data = {}
    metadata_filtering: Data = {}

    def as_equipment(self) -> Data:
        retrieval, filtering = self.retrieval, self.metadata_filtering
        search = {
            "retrieval_mode": retrieval.get("mode"),
            "multiple_retrieval_config": retrieval,
            "single_retrieval_config": {"model": retrieval.get("model")},
            "metadata_filtering_mode": filtering.get("mode"),
            "metadata_filtering_conditions": filtering.get("conditions"),
            "metadata_model_config": filtering.get("model_config"),
        }
        named = self.model_dump(include={"name", "description", "mode", "query"})
        return named | {"datasets": [dataset.id for dataset in self.datasets], "search": search}


class _Knowledge(_Set):
    sets: list[_Set] = []


class _Human(Shape):
    contacts: list[Data] = []
    tools: list[Data] = []


class _Setting(Shape):
    name: Text = Field(validation_alias=AliasChoices("name", "key", "env_name", "variable"))
    value: Annotated[
        Text, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, list | dict) else value)
    ] = Field(default="", validation_alias=AliasChoices("value", "default"))


class _Environment(Shape):
    variables: list[_Setting] = []
    secret_refs: list[_Setting] = []


class _Input(Shape):
    name: Text
    type: str = "paragraph"
    required: bool = False
    default: Any = None

    def as_start_variable(self) -> Data:
        kind = {"string": "paragraph", "boolean": "checkbox", "object": "json_object"}.get(self.type, self.type)
        return {"variable": self.name, "type": kind, "required": self.required, "default": self.default}


class _Soul(Shape):
    system_prompt: Text | None = Field("", validation_alias=AliasPath("prompt", "system_prompt"))
    model: _Model
    tools: _Tools = _Tools()
    knowledge: _Knowledge = _Knowledge()
    human: _Human = _Human()
    env: _Environment = _Environment()
    config_skills: list[Asset] = []
    config_files: list[Asset] = []
    config_note: Text = ""
    sandbox: Data = {}
    app_features: Features = Features()
    app_variables: list[_Input] = []


class _Retry(Shape):
    enabled: bool = False
    max_retries: Annotated[int, Field(ge=0, le=10)] = 0


class _Recourse(Shape):
    retry: _Retry = _Retry()
    on_failure: str = "stop"
    default_value: Any = None


class _Typed(Shape):
    name: Text = ""
    type: Literal["string", "number", "boolean", "object", "array", "file"] = "string"
    description: Text = ""
    required: bool = True
    array_item: _Typed | None = None
    children: list[_Typed] = []

    @property
    def holds_files(self) -> bool:
        return self.type == "file" or any(one.holds_files for one in (self.array_item, *self.children) if one)

    def as_schema(self) -> Data:
        schema: Data = {"type": "object" if self.type == "file" else self.type, "description": self.description}
        if self.type == "array":
            return schema | {"items": self.array_item.as_schema() if self.array_item else {}}
        return schema | _object_of(self.children) if self.children else schema


class _Output(_Typed):
    name: Text
    failure_strategy: _Recourse = _Recourse()


class _Earlier(Shape):
    selector: Selector = Field(validation_alias=AliasChoices("selector", "variable_selector", "value_selector"))

    @model_validator(mode="before")
    @classmethod
    def _from_names(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("node_id") and not data.get("selector"):
            return data | {"selector": [data["node_id"], data.get("output") or data.get("name") or "text"]}
        return data


class Job(Shape):
    workflow_prompt: Text = ""
    previous_node_output_refs: list[_Earlier] = []
    declared_outputs: list[_Output] = []
    human_contacts: list[Data] = []

    @property
    def outputs(self) -> list[_Output]:
        """Those for the model to hand in. The node has its text and its files anyway."""
        own = ("text", "string"), ("files", "array")
        declared = [one for one in self.declared_outputs if (one.name, one.type) not in own]
        return [] if [(one.name, one.required) for one in declared] == [("json", False)] else declared

    def equipment(self) -> Data:
        strategies = {one.name: one.failure_strategy for one in self.outputs}
        retries = [strategy.retry.max_retries for strategy in strategies.values() if strategy.retry.enabled]
        return {
            "outputs": _object_of(self.outputs) if self.outputs else {},
            "output_retries": max(retries, default=_USUAL_RETRIES),
            "output_defaults": {
                name: one.default_value for name, one in strategies.items() if one.on_failure == "default_value"
            },
        }

    def recourse(self) -> Data:
        """A bad output goes back to the model. This is for when it never gives a good one."""
        strategies = {output.failure_strategy.on_failure.replace("_", "-") for output in self.declared_outputs}
        defaults = [
            {"key": one.name, "type": one.type, "value": one.failure_strategy.default_value}
            for one in self.declared_outputs
        ]
        if "fail-branch" in strategies:
            return {"error_strategy": "fail-branch"}
        return {"error_strategy": "default-value", "default_value": defaults} if strategies == {"default-value"} else {}


class Package(Shape):
    soul: _Soul
    omitted_assets: list[Asset] = []

    def secrets(self) -> list[Variable]:
        return [Variable(name=one.name, value_type="secret", value=one.value) for one in self.soul.env.secret_refs]

    def for_app(self, split: Callable[[str], Sequence[Part]]) -> Data:
        return self._data(Job(), list(self._parts(self.soul.system_prompt or "", split)), [("sys", "query")]) | {
            "memory": {}
        }

    def for_node(self, job: Job, in_chat: bool) -> Data:
        query = list(self._parts(job.workflow_prompt, split_references))
        for earlier in job.previous_node_output_refs:
            if earlier.selector not in query:
                query += [f"\n\n{'.'.join(earlier.selector)}:\n", earlier.selector]
        if in_chat and ("sys", "query") not in query:
            query += ["\n\nThe user's message:\n" if query else "", ("sys", "query")]
        return (
            self._data(job, list(self._parts(self.soul.system_prompt or "", split_references)), query) | job.recourse()
        )

    def _data(self, job: Job, instruction: list[Part], query: list[Part]) -> Data:
        soul, model = self.soul, self.soul.model
        provider = (
            model.model_provider
            if "/" in model.model_provider or not model.plugin_id
            else f"{model.plugin_id}/{model.model_provider}"
        )
        settings = {name: value for name, value in model.model_settings.items() if value is not None}
        choice = {"provider": provider, "model": model.model, "completion_params": settings}
        data = agent_data("function_calling", choice, instruction, query, list(self._tools(job)), _MOST_ROUNDS)
        sets = [one for one in (*soul.knowledge.sets, soul.knowledge) if one.datasets]
        equipment = {
            "knowledge": [one.as_equipment() for one in sets],
            "note": soul.config_note,
            "assets": list(self._assets(f"{soul.system_prompt}{job.workflow_prompt}")),
            **job.equipment(),
            "shell_if_present": True,
            "environment": {one.name: one.value for one in soul.env.variables},
            "secrets": {one.name: {"type": "variable", "value": ["env", one.name]} for one in soul.env.secret_refs},
            "lacking": [
                *(["cli_tools"] if _is_on(soul.tools.cli_tools) else []),
                *(f"the file output {one.name}" for one in job.outputs if one.holds_files),
            ],
        }
        return data | {"equipment": equipment}

    def _tools(self, job: Job) -> Iterator[Data]:
        soul = self.soul
        for tool in soul.tools.dify_tools:
            provider = tool.get("provider_id") or "/".join(filter(None, [tool.get("plugin_id"), tool.get("provider")]))
            named = {"enabled": True, "tool_name": "", **tool, "provider_id": provider}
            yield tool_entry(
                named | {"extra": {"description": tool.get("description")}}, tool.get("runtime_parameters")
            )
        wanted = {
            "shell": _is_set(soul.sandbox),
            "human": _is_on([*soul.human.contacts, *soul.human.tools, *job.human_contacts]),
        }
        yield from ({"enabled": True, "provider_id": name, "tool_name": ""} for name, is_on in wanted.items() if is_on)

    def _assets(self, prompts: str) -> Iterator[Data]:
        mentioned = {marker[2] for marker in _MARKER.finditer(prompts)}
        assets = {asset.name: asset.model_dump() for asset in self.omitted_assets}
        for kind, listed in ("skill", self.soul.config_skills), ("file", self.soul.config_files):
            assets |= {asset.name: asset.model_dump() | {"kind": kind} for asset in listed}
        return (asset | {"mentioned": name in mentioned} for name, asset in assets.items())

    def _parts(self, text: str, split: Callable[[str], Sequence[Part]]) -> Iterator[Part]:
        """A marker becomes a readable name, or the value of the earlier node's output that it stands for."""
        names, position = {one.id: one.name for one in self.soul.knowledge.sets}, 0
        for marker in _MARKER.finditer(text):
            yield from split(text[position : marker.start()])
            (kind, key, label), position = marker.groups(), marker.end()
            if kind == "node_output" and "." in key:
                yield tuple(key.split("."))
            elif kind in ("tool", "output") and not key.endswith("*"):
                yield key.rpartition("/")[2]
            else:
                yield names.get(key) or label or key
        yield from split(text[position:])


def _object_of(fields: Sequence[_Typed]) -> Data:
    required = [one.name for one in fields if one.required]
    return {"type": "object", "properties": {one.name: one.as_schema() for one in fields}, "required": required}


def _is_on(entries: list[Data]) -> bool:
    return any(entry.get("enabled", True) for entry in entries)


def _is_set(value: Any) -> bool:
    return any(map(_is_set, value.values())) if isinstance(value, dict) else bool(value)
