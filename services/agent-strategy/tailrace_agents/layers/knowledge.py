"""Named sets of knowledge bases. The catalogue offers each base as a tool of the provider `knowledge`."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack
from typing import Literal

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError, Tool
from tailrace.strategies.context import ToolError
from tailrace.tools.v1.catalog_pb2 import ToolName
from tailrace_agents.catalog import Catalog
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import ExecutionContext, add_instruction

_PASSAGE_CHARACTERS, _OBSERVATION_CHARACTERS = 2000, 12_000


class KnowledgeSet(Struct):
    name: str
    datasets: list[str]
    description: str = ""
    mode: Literal["generated_query", "user_query"] = "generated_query"
    """Searched when the model asks, or for the user's question before the first round."""


class Config(Struct):
    knowledge: list[KnowledgeSet]


class KnowledgeBase(Layer):
    def __init__(self, config: Config, execution: ExecutionContext, *, catalog: Catalog) -> None:
        self._sets = config.knowledge
        self._offered = {one.name: one for one in config.knowledge if one.mode == "generated_query"}
        self._execution = execution
        self._catalog = catalog

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        for one in self._sets:
            if one.mode == "user_query":
                try:
                    add_instruction(
                        context,
                        f"Passages from {one.name}:\n{await self._search(context, one, context.question['content'])}",
                    )
                except ToolError as error:
                    raise StrategyError(f"The knowledge {one.name} cannot be searched: {error}") from None
        if self._offered:
            listed = "; ".join(f"{one.name}: {one.description}" for one in self._offered.values())
            properties = {"set_name": {"type": "string", "enum": list(self._offered)}, "query": {"type": "string"}}
            schema = {"type": "object", "properties": properties, "required": list(properties)}
            tool = Tool(
                "knowledge_base_search", f"Finds passages in a set of documents. The sets: {listed}", schema, self._run
            )
            context.tools[tool.name] = tool

    async def _run(self, context: Context, arguments: Values) -> str:
        chosen, query = self._offered.get(str(arguments.get("set_name"))), arguments.get("query")
        if chosen is None or not isinstance(query, str):
            raise ToolError(f"give a query, and a set_name from {list(self._offered)}.")
        return await self._search(context, chosen, query)

    async def _search(self, context: Context, chosen: KnowledgeSet, query: str) -> str:
        tools = [ToolName(provider="knowledge", name=dataset) for dataset in chosen.datasets]
        results = await asyncio.gather(
            *(self._catalog.invoke(self._execution, tool, {"query": query}) for tool in tools)
        )
        passages = [
            str(passage.get("content", ""))[:_PASSAGE_CHARACTERS] for result in results for passage in result["json"]
        ]
        return "\n\n".join(passages)[:_OBSERVATION_CHARACTERS] or "Nothing was found."
