"""Tags, by which bases are listed."""

from __future__ import annotations

from msgspec import Struct
from sqlalchemy import Executable, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import invalid
from tailrace_tools.knowledge.api.arguments import Ids, Name, OfDataset
from tailrace_tools.knowledge.records import Json
from tailrace_tools.store.knowledge import KnowledgeStore, Row, missing
from tailrace_tools.store.schema import dataset_tags, tags

_COUNTED = (
    select(tags, func.count(dataset_tags.c.tag_id).label("bindings"))
    .outerjoin_from(tags, dataset_tags)
    .group_by(*tags.c)
    .order_by(tags.c.name)
)


class _Named(Struct):
    name: Name


class _OfTag(Struct):
    tag_id: str


class _Rename(_OfTag):
    name: Name


class _Binding(Struct):
    target_id: str
    tag_ids: Ids = []
    tag_id: str = ""

    @property
    def ids(self) -> list[str]:
        if ids := [*self.tag_ids, *filter(None, [self.tag_id])]:
            return ids
        raise invalid("tag_ids is required.")


class Tags:
    def __init__(self, store: KnowledgeStore) -> None:
        self._store = store

    async def create_tag(self, asked: _Named) -> Json:
        tag_id = new_id()
        return await self._name(tag_id, insert(tags).values(id=tag_id, name=asked.name))

    async def list_tags(self, asked: Json) -> list[Json]:
        return list(map(_record, await self._store.read(_COUNTED)))

    async def rename_tag(self, asked: _Rename) -> Json:
        return await self._name(asked.tag_id, update(tags).filter_by(id=asked.tag_id).values(name=asked.name))

    async def delete_tag(self, asked: _OfTag) -> None:
        if not await self._store.database.execute(delete(tags).filter_by(id=asked.tag_id)):
            raise missing("tag")

    async def bind_tags(self, asked: _Binding) -> None:
        rows = [{"dataset_id": asked.target_id, "tag_id": tag_id} for tag_id in asked.ids]
        try:
            await self._store.database.execute(
                self._store.database.insert(dataset_tags).values(rows).on_conflict_do_nothing()
            )
        except IntegrityError:
            raise missing("tag or knowledge base") from None

    async def unbind_tags(self, asked: _Binding) -> None:
        bound = delete(dataset_tags).filter_by(dataset_id=(await self._store.dataset(asked.target_id)).id)
        await self._store.database.execute(bound.where(dataset_tags.c.tag_id.in_(asked.ids)))

    async def list_dataset_tags(self, asked: OfDataset) -> Json:
        bound = select(tags).join(dataset_tags).filter_by(dataset_id=(await self._store.dataset(asked.dataset_id)).id)
        rows = await self._store.read(bound.order_by(tags.c.name))
        return {"data": [{"id": row.id, "name": row.name} for row in rows], "total": len(rows)}

    async def _name(self, tag_id: str, statement: Executable) -> Json:
        try:
            await self._store.database.execute(statement)
        except IntegrityError:
            raise invalid("There is a tag of that name already.") from None
        return _record(await self._store.one("tag", _COUNTED.where(tags.c.id == tag_id)))


def _record(tag: Row) -> Json:
    return {"id": tag.id, "name": tag.name, "type": "knowledge", "binding_count": str(tag.bindings)}
