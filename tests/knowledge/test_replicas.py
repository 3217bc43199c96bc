import asyncio
import json
from contextlib import AsyncExitStack, aclosing

from tailrace.knowledge.v1.service_pb2 import OperateRequest
from tailrace_models import Models
from tailrace_settings import Settings
from tailrace_store import open_database
from tailrace_tools.documents.pool import Pool
from tailrace_tools.knowledge.assembly import Knowledge
from tailrace_tools.store.knowledge import KnowledgeStore
from tailrace_tools.store.schema import SCHEMA


async def replica(stack, settings):
    database = await stack.enter_async_context(open_database(settings, SCHEMA))
    readers, models = await stack.enter_async_context(aclosing(Pool(settings))), Models(settings, {})
    stack.push_async_callback(models.close)
    knowledge = await stack.enter_async_context(aclosing(Knowledge(settings, database, readers, models)))

    async def operate(name, /, **arguments):
        request = OperateRequest(operation=f"OPERATION_{name}", arguments_json=json.dumps(arguments))
        return json.loads((await knowledge.servicer.Operate(request, None)).json or "null")

    return operate


async def test_replicas_share_the_indexing_and_see_each_others_changes(tmp_path, specialists, monkeypatch):
    settings = Settings(data_dir=tmp_path, model_base_url=specialists.url, documents={"processes": 1})
    async with AsyncExitStack() as stack:
        one, other = await replica(stack, settings), await replica(stack, settings)
        base = {"dataset_id": (await one("CREATE_DATASET", name="pets", embedding_model="lab/topics"))["id"]}

        async def found():
            records = (await other("RETRIEVE", **base, query="kitten", retrieval_model={"top_k": 50}))["records"]
            return sorted(record["segment"]["content"] for record in records)

        assert await found() == []
        specialists.embedded, texts = [], [f"cat {number}" for number in range(8)]
        made = [await one("CREATE_DOCUMENT", **base, name=text, text=text) for text in texts]
        for created in made:
            while not (await other("GET_INDEXING_STATUS", **base, batch=created["batch"]))["data"][0]["completed_at"]:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        assert sorted(specialists.embedded) == texts
        assert await found() == texts
        await one("DELETE_DOCUMENT", **base, document_id=made[0]["document"]["id"])
        await one("SWITCH_DOCUMENTS", **base, action="disable", document_ids=[made[1]["document"]["id"]])
        assert await found() == texts[2:]

        async def count_once_another_is_back(store, query):
            monkeypatch.undo()
            await one("SWITCH_DOCUMENTS", **base, action="enable", document_ids=[made[1]["document"]["id"]])
            return await store.count(query)

        await one("SWITCH_DOCUMENTS", **base, action="disable", document_ids=[made[2]["document"]["id"]])
        monkeypatch.setattr(KnowledgeStore, "count", count_once_another_is_back)
        assert texts[2] not in await found()
        assert await found() == [texts[1], *texts[3:]]
