"""Chat, completion and agent apps have settings in place of a graph. Here they get the graph that means the same."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

from pydantic import AliasChoices, Field, PositiveInt

from tailrace_dsl.agents import AGENT_NODE, agent_data, tool_entry
from tailrace_dsl.app import Node
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.graphs import Wire
from tailrace_dsl.packages import Package
from tailrace_dsl.references import Part

Data = dict[str, Any]

_SLOT = re.compile(r"\{\{([A-Za-z_][A-Za-z0-9_]{0,29}|#context#|#query#|#histories#)\}\}")
_SPECIAL: dict[str, Part] = {"#context#": ("context",), "#histories#": ("histories",), "#query#": ("sys", "query")}
_CONTEXT_FRAME = [
    "These passages were found for the user's question. Rely on them where they help, say so if you do not know, "
    "and answer in the user's language.\n\n<context>\n",
    "\n</context>\n\n",
]


class _Text(Shape):
    role: str = "user"
    text: Text = ""


class _ChatPrompt(Shape):
    prompt: list[_Text] = []


class _CompletionPrompt(Shape):
    prompt: _Text = _Text()
    conversation_histories_role: Data = {}


class _Agent(Shape):
    enabled: bool = False
    strategy: str = "function_call"
    max_iteration: PositiveInt = 5
    tools: list[Data] = []


class _Dataset(Shape):
    id: Text = ""
    enabled: bool = True


class _DatasetEntry(Shape):
    dataset: _Dataset = _Dataset(enabled=False)


class _DatasetList(Shape):
    datasets: list[_DatasetEntry] = []


class _Reranker(Shape):
    provider: Text = Field(default="", validation_alias=AliasChoices("reranking_provider_name", "provider"))
    model: Text = Field(default="", validation_alias=AliasChoices("reranking_model_name", "model"))


class _Ranking(Shape):
    top_k: int = 4
    score_threshold: float | None = None
    score_threshold_enabled: bool = True
    reranking_enable: bool = Field(default=True, validation_alias=AliasChoices("reranking_enable", "reranking_enabled"))
    reranking_mode: str | None = None
    reranking_model: _Reranker = _Reranker()
    weights: Data | None = None


class _Filter(Shape):
    logical_operator: str = "and"
    conditions: list[Data] = []


class _Datasets(_Ranking):
    datasets: _DatasetList = _DatasetList()
    retrieval_model: str = "single"
    metadata_filtering_mode: str = "disabled"
    metadata_filtering_conditions: _Filter = _Filter()
    metadata_model_config: Data = {}


class ModelConfig(Shape):
    model: Data = {}
    prompt_type: str = "simple"
    pre_prompt: Text = ""
    chat_prompt_config: _ChatPrompt = _ChatPrompt()
    completion_prompt_config: _CompletionPrompt = _CompletionPrompt()
    user_input_form: list[dict[str, Data]] = []
    agent_mode: _Agent = _Agent()
    dataset_configs: _Datasets = _Datasets()
    dataset_query_variable: Text = ""

    @property
    def dataset_ids(self) -> list[str]:
        """Old files list them among the agent's tools."""
        entries = [*self.dataset_configs.datasets.datasets, *map(_DatasetEntry.model_validate, self.agent_mode.tools)]
        return list(dict.fromkeys(entry.dataset.id for entry in entries if entry.dataset.enabled))


def simple_graph(config: ModelConfig, mode: str) -> tuple[list[Node], list[Wire]]:
    inputs = [field | {"type": kind} for entry in config.user_input_form for kind, field in entry.items()]
    inputs = [field for field in inputs if field["type"] != "external_data_tool"]
    nodes = [_node("start", "start", variables=inputs)]
    names = {str(field.get("variable")) for field in inputs}
    has_tools = config.agent_mode.enabled and any("tool_name" in tool for tool in config.agent_mode.tools)
    if mode == "agent-chat" or has_tools:
        return _chain([*nodes, _agent(config, names)])
    if config.dataset_ids:
        asks_input = mode == "completion" and config.dataset_query_variable in names
        query = ["start", config.dataset_query_variable] if asks_input else ["sys", "query"]
        settings = {"dataset_ids": config.dataset_ids, "query_variable_selector": query, **_search(config, names)}
        nodes.append(_node("knowledge", "knowledge-retrieval", **settings))
    return _chain([*nodes, _llm(config, mode, names)])


def package_graph(package: Package) -> tuple[list[Node], list[Wire]]:
    inputs = package.soul.app_variables
    data = package.for_app(lambda text: _parts(text, {one.name for one in inputs}))
    start = _node("start", "start", variables=[one.as_start_variable() for one in inputs])
    return _chain([start, _node(AGENT_NODE, "agent", **data)])


def _chain(nodes: list[Node]) -> tuple[list[Node], list[Wire]]:
    last = nodes[-1]
    shown = ("text", "files") if last.type == "agent" else ("text",)
    nodes.append(_node("answer", "answer", answer="".join(f"{{{{#{last.id}.{name}#}}}}" for name in shown)))
    return nodes, [
        Wire(source=source.id, sourceHandle="source", target=target.id) for source, target in pairwise(nodes)
    ]


def _llm(config: ModelConfig, mode: str, names: set[str]) -> Node:
    advanced = config.prompt_type == "advanced"
    one_text = advanced and config.model.get("mode") == "completion"
    own_prompt = config.pre_prompt
    if config.dataset_ids and "{{#context#}}" not in own_prompt:
        own_prompt = "{{#context#}}" + own_prompt
    if one_text:
        prompt = [config.completion_prompt_config.prompt]
    elif advanced:
        prompt = config.chat_prompt_config.prompt
    elif mode == "completion":
        prompt = [_Text(text=own_prompt), _Text(text="{{#query#}}")]
    else:
        prompt = [_Text(role="system", text=own_prompt)]
    roles = config.completion_prompt_config.conversation_histories_role
    memory = {"role_prefix": {role: roles.get(f"{role}_prefix") for role in ("user", "assistant")}}
    return _node(
        "llm",
        "llm",
        model=config.model,
        prompt_template=[{"role": message.role, "parts": _parts(message.text, names)} for message in prompt],
        completion=one_text,
        memory=None if mode == "completion" else memory,
        vision={"enabled": True},
        context={
            "enabled": bool(config.dataset_ids),
            "variable_selector": ["knowledge", "result"],
            "frame": None if advanced else _CONTEXT_FRAME,
        },
    )


def _agent(config: ModelConfig, names: set[str]) -> Node:
    agent = config.agent_mode
    strategy = "ReAct" if agent.strategy in ("react", "cot") else "function_calling"
    stated = [message.text for message in config.chat_prompt_config.prompt] or [
        config.completion_prompt_config.prompt.text
    ]
    instruction = _parts("\n\n".join(stated) if config.prompt_type == "advanced" else config.pre_prompt, names)
    tools = [tool_entry(tool, tool.get("tool_parameters")) for tool in agent.tools if "tool_name" in tool]
    model, rounds = config.model | {"model": config.model.get("name")}, min(agent.max_iteration, 99) + 1
    data = agent_data(strategy, model, instruction, [("sys", "query")], tools, rounds)
    if config.dataset_ids:
        search = _search(config, names) | {"single_retrieval_config": None}  # The agent chooses.
        bases = {"name": "knowledge", "mode": "tool_per_base", "datasets": config.dataset_ids, "search": search}
        data["equipment"] = {"knowledge": [bases]}
    return _node(AGENT_NODE, "agent", memory={}, **data)


def _search(config: ModelConfig, names: set[str]) -> Data:
    """The settings of a knowledge-retrieval node."""

    def with_references(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "".join(
            part if isinstance(part, str) else f"{{{{#{'.'.join(part)}#}}}}" for part in _parts(value, names)
        )

    stated, filter = config.dataset_configs, config.dataset_configs.metadata_filtering_conditions
    conditions = [one | {"value": with_references(one.get("value"))} for one in filter.conditions]
    return {
        "retrieval_mode": stated.retrieval_model,
        "single_retrieval_config": {"model": config.model},
        "multiple_retrieval_config": stated.model_dump(include=set(_Ranking.model_fields)),
        "metadata_filtering_mode": stated.metadata_filtering_mode,
        "metadata_filtering_conditions": {"logical_operator": filter.logical_operator, "conditions": conditions},
        "metadata_model_config": stated.metadata_model_config or config.model,
    }


def _parts(text: str, names: set[str]) -> list[Part]:
    """These prompts write an input as {{name}}. A name that the app does not declare stays as it is."""
    slots = _SPECIAL | {name: ("start", name) for name in names}
    return [
        slots.get(piece, f"{{{{{piece}}}}}") if index % 2 else piece for index, piece in enumerate(_SLOT.split(text))
    ]


def _node(node_id: str, node_type: str, **data: Any) -> Node:
    return Node(node_id, node_type, node_id, data, ("model_config",))
