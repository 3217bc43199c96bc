"""knowledge-retrieval: finds the passages of knowledge bases that fit a query."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from tailrace.executions import Outcome
from tailrace.tools.v1.catalog_pb2 import ToolName
from tailrace.usage import Usage
from tailrace_dsl import Node
from tailrace_dsl.fields import NOTHING, Selector, Text
from tailrace_engine.bindings import Binder
from tailrace_engine.core.behaviour import Call, Doubt, NodeError, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import as_text
from tailrace_engine.nodes.knowledge_search import Search, SearchConfig
from tailrace_engine.tools import Tools
from tailrace_models import Models, NotConfigured


class Config(SearchConfig):
    dataset_ids: list[Text] = []
    query_variable_selector: Selector = NOTHING


class Retrieval(Waiting):
    def __init__(self, config: Config, *, node: Node, tools: Tools, models: Models, binder: Binder) -> None:
        # People take the ids out of a file before they share it. The node's own id is then there to be bound.
        names = [name for name in config.dataset_ids if name] or [node.id]
        self._search = Search(config, [binder.local("dataset", name) for name in names])
        self._query = config.query_variable_selector
        self._tools = tools
        self._models = models
        self.needs = self._search.needs

    async def review(self) -> Sequence[Doubt]:
        if reranker := self._search.reranker:
            try:
                self._models.router.route(reranker.provider, reranker.model, chat=False)
            except NotConfigured as error:
                return [Doubt(f"Passages will not be reranked, as {reranker.model} has no endpoint", str(error))]
        return ()

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        query, (first, *others) = as_text(scope.get(self._query, None)), self._search.bases
        with keeping(Outcome({"result": []}, inputs={"query": query})) as outcome:
            if not query.strip():
                return outcome
            arguments = {"query": query, "wishes": self._search.wishes(scope) | {"other_bases": others}}
            tool = ToolName(provider="knowledge", name=first)
            response = await self._tools.invoke(call.owner, tool, arguments, call.idempotency_key)
            if response.usage_json:
                outcome.usage = msgspec.json.decode(response.usage_json, type=Usage)
            if response.HasField("failure"):
                raise NodeError(response.failure.type, response.failure.message)
            outcome.outputs = {"result": msgspec.json.decode(response.result.json)}
            outcome.details = msgspec.json.decode(response.result.variables_json)
            return outcome
