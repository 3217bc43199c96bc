"""Each knowledge base as a tool of the catalogue. Nodes and agents search through these."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import msgspec
from sqlalchemy import select

from tailrace_models import Models
from tailrace_rpc.refusals import Refusal
from tailrace_settings import Settings
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.knowledge.records import passage
from tailrace_tools.knowledge.retrieval import Retrieval, Wishes
from tailrace_tools.knowledge.search import Searcher
from tailrace_tools.store.knowledge import KnowledgeStore, Row
from tailrace_tools.store.schema import datasets

_FAILED = "KnowledgeRetrievalError"
_PARAMETERS = (
    Parameter("query", {"type": "string", "description": "What to look for."}, required=True),
    Parameter("wishes", {"type": "object"}, for_model=False),
)


class Bases:
    name = "knowledge"

    def __init__(self, settings: Settings, store: KnowledgeStore, searcher: Searcher, models: Models) -> None:
        self._store = store
        self._retrieval = partial(Retrieval, settings, models, searcher)

    async def tools(self, provider: str) -> Sequence[Tool]:
        if provider != self.name:
            return ()
        try:
            bases = await self._store.read(select(datasets).order_by(datasets.c.name))
        except Refusal as refusal:
            raise ToolError(_FAILED, refusal.message) from None
        if not bases:
            raise ToolError("ToolNotFound", "Make a knowledge base with `tailrace knowledge add BASE FILES`.")
        by_name = {name: base for base in bases for name in (base.id, base.name)}
        return [
            Tool(
                base.name,
                f"Finds passages in the knowledge base {base.name}. {base.description}".strip(),
                _PARAMETERS,
                partial(self._search, by_name, base.id),
                aliases=[base.id],
            )
            for base in bases
        ]

    async def _search(self, by_name: dict[str, Row], dataset_id: str, call: Call) -> Result:
        retrieval = self._retrieval(call.arguments["query"], call.spend)
        try:
            wishes = msgspec.convert(call.arguments.get("wishes") or {}, Wishes)
            if absent := [name for name in wishes.other_bases if name not in by_name]:
                raise ToolError("ToolNotFound", f"There is no knowledge base {absent[0]}.")
            bases = {by_name[name].id: by_name[name] for name in (dataset_id, *wishes.other_bases)}
            hits = await retrieval.run(list(bases.values()), wishes)
        except (Refusal, msgspec.ValidationError) as error:
            raise ToolError(_FAILED, str(error)) from None
        return Result(json=[passage(hit, place) for place, hit in enumerate(hits, 1)], variables=retrieval.notes)
