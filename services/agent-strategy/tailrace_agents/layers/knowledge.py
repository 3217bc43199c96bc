"""Named sets of knowledge bases. The catalogue offers each base as a tool of the provider `knowledge`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Literal

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError, Tool
from tailrace.strategies.context import ToolError
from tailrace.tools.v1.catalog_pb2 import ToolName
from tailrace_agents.catalog import Catalog
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import ExecutionContext, add_instruction
from tailrace_agents.layers.tools import free_name

_PASSAGE_CHARACTERS, _OBSERVATION_CHARACTERS = 2000, 12_000
_QUERY = {"query": {"type": "string", "description": "What to look for."}}


class KnowledgeSet(Struct):
    name: str
    datasets: list[str]
    description: str = ""
    mode: Literal["generated_query", "user_query", "tool_per_base"] = "generated_query"
    """Searched when the model asks for the set, before the first round, or when it asks for one of the bases."""
    query: str = ""
    """In place of the user's question."""
    wishes: Values = {}


class Config(Struct):
    knowledge: list[KnowledgeSet]


class KnowledgeBase(Layer):
    def __init__(self, config: Config, execution: ExecutionContext, *, catalog: Catalog) -> None:
        self._sets = config.knowledge
        self._offered = {one.name: one for one in config.knowledge if one.mode == "generated_query"}
        self._execution = execution
        self._catalog = catalog
        self._shown: list[Values] = []

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        for one in self._sets:
            if one.mode == "user_query":
                await self._search_first(context, one)
            elif one.mode == "tool_per_base":
                for dataset in dict.fromkeys(one.datasets):
                    (described,) = await self._catalog.describe(self._execution, "knowledge", dataset)
                    name, run = free_name(f"search_{dataset}", context), partial(self._search_base, one, dataset)
                    context.tools[name] = Tool(name, described.description, _schema(_QUERY), run)
        if self._offered:
            listed = "; ".join(f"{one.name}: {one.description}" for one in self._offered.values())
            schema = _schema({"set_name": {"type": "string", "enum": list(self._offered)}, **_QUERY})
            description = f"Finds passages in a set of documents. The sets: {listed}"
            tool = Tool("knowledge_base_search", description, schema, self._search_set)
            context.tools[tool.name] = tool

    def outputs(self, text: str) -> Values:
        """The engine takes this out, and cites it."""
        return {"__passages": self._shown}

    async def _search_first(self, context: Context, chosen: KnowledgeSet) -> None:
        try:
            found = await self._search(chosen, chosen.datasets, chosen.query or context.question["content"])
        except ToolError as error:
            raise StrategyError(f"The knowledge {chosen.name} cannot be searched: {error}") from None
        add_instruction(context, f"Passages from {chosen.name}:\n{found}")

    async def _search_set(self, context: Context, arguments: Values) -> str:
        if (chosen := self._offered.get(str(arguments.get("set_name")))) is None:
            raise ToolError(f"give a set_name from {list(self._offered)}.")
        return await self._search(chosen, chosen.datasets, arguments.get("query"))

    async def _search_base(self, chosen: KnowledgeSet, dataset: str, context: Context, arguments: Values) -> str:
        return await self._search(chosen, [dataset], arguments.get("query"))

    async def _search(self, chosen: KnowledgeSet, datasets: Sequence[str], query: object) -> str:
        arguments = {"query": query, "wishes": chosen.wishes | {"other_bases": datasets[1:]}}
        result = await self._catalog.invoke(
            self._execution, ToolName(provider="knowledge", name=datasets[0]), arguments
        )
        texts, room = [], _OBSERVATION_CHARACTERS
        for passage in result["json"]:
            text = f"[{passage['title']}]\n{passage['content'][:_PASSAGE_CHARACTERS]}"
            if (room := room - len(text)) < 0:
                break
            texts.append(text)
            self._shown.append(passage)
        return "\n\n".join(texts) or "Nothing was found."


def _schema(properties: Values) -> Values:
    return {"type": "object", "properties": properties, "required": list(properties)}
