"""The agents of DSL 0.7.0, which an app or a node takes from the file's `agent_packages`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, Field

from tailrace_dsl.agents import Asset, Data, agent_data, tool_entry
from tailrace_dsl.app import Variable
from tailrace_dsl.features import Features
from tailrace_dsl.fields import Selector, Shape, Text
from tailrace_dsl.references import Part, split_references

_MARKER = re.compile(r"\[§([a-z_]+):([^:§]+)(?::([^§]*))?§\]")
_MOST_ROUNDS = 100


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


class _Knowledge(_Set):
    sets: list[_Set] = []


class _Human(Shape):
    contacts: list[Data] = []
    tools: list[Data] = []


class _Setting(Shape):
    name: Text = Field(validation_alias=AliasChoices("name", "key", "env_name", "variable"))
    value: Text = ""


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


class _Recourse(Shape):
    on_failure: str = "stop"
    default_value: Any = None


class _Output(Shape):
    name: Text
    type: Literal["string", "number", "boolean", "object", "array", "file"] = "string"
    description: Text = ""
    required: bool = True
    failure_strategy: _Recourse = _Recourse()


class _Earlier(Shape):
    selector: Selector = Field(validation_alias=AliasChoices("selector", "variable_selector", "value_selector"))


class Job(Shape):
    workflow_prompt: Text = ""
    previous_node_output_refs: list[_Earlier] = []
    declared_outputs: list[_Output] = []
    human_contacts: list[Data] = []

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
            "knowledge": [one.model_dump() | {"datasets": [dataset.id for dataset in one.datasets]} for one in sets],
            "note": soul.config_note,
            "assets": list(self._assets(f"{soul.system_prompt}{job.workflow_prompt}")),
            "outputs": _schema(job.declared_outputs),
            "shell_if_present": True,
            "environment": {one.name: one.value for one in soul.env.variables},
            "secrets": {one.name: {"type": "variable", "value": ["env", one.name]} for one in soul.env.secret_refs},
            "lacking": [
                *(["cli_tools"] if any(tool.get("enabled", True) for tool in soul.tools.cli_tools) else []),
                *(f"the file output {one.name}" for one in job.declared_outputs if one.type == "file"),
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
            "shell": any(soul.sandbox.values()),
            "human": soul.human.contacts or soul.human.tools or job.human_contacts,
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


def _schema(outputs: list[_Output]) -> Data:
    """Plain text needs no schema."""
    declared = [one for one in outputs if (one.name, one.type) not in (("text", "string"), ("files", "array"))]
    if not declared:
        return {}
    properties = {
        one.name: {"type": "object" if one.type == "file" else one.type, "description": one.description}
        for one in declared
    }
    return {"type": "object", "properties": properties, "required": [one.name for one in declared if one.required]}
