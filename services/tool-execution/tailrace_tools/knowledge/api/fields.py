"""A base's metadata fields, and the values that its documents give them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, select, update

from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import invalid
from tailrace_tools.knowledge.api.arguments import Name, OfDataset
from tailrace_tools.knowledge.metadata import BUILT_IN, typed
from tailrace_tools.knowledge.records import Json
from tailrace_tools.store.knowledge import KnowledgeStore, Row, change_documents, missing
from tailrace_tools.store.schema import datasets, documents


class _Create(OfDataset, kw_only=True):
    name: Name
    type: Literal["string", "number", "time"]


class _OfField(OfDataset, kw_only=True):
    metadata_id: str


class _Rename(_OfField, kw_only=True):
    name: Name


class _Switch(OfDataset, kw_only=True):
    action: Literal["enable", "disable"]


class _Value(Struct):
    id: str
    value: Any = None


class _Assignment(Struct):
    document_id: str
    metadata_list: list[_Value]
    partial_update: bool = False


class _Set(OfDataset, kw_only=True):
    operation_data: list[_Assignment]


class Fields:
    def __init__(self, store: KnowledgeStore) -> None:
        self._store = store

    async def create_field(self, asked: _Create) -> Json:
        field = {"id": new_id(), "name": asked.name, "type": asked.type}
        await self._change(asked, lambda dataset: [*dataset.fields, field])
        return field

    async def list_fields(self, asked: OfDataset) -> Json:
        dataset = await self._store.dataset(asked.dataset_id)
        rows = await self._store.read(select(documents.c.field_values).filter_by(dataset_id=dataset.id))
        counts = Counter(field_id for (values,) in rows for field_id in values)
        fields = [field | {"count": counts[field["id"]]} for field in dataset.fields]
        return {"doc_metadata": fields, "built_in_field_enabled": dataset.shows_built_in}

    async def rename_field(self, asked: _Rename) -> Json:
        field = _field(await self._store.dataset(asked.dataset_id), asked.metadata_id) | {"name": asked.name}
        await self._change(
            asked, lambda dataset: [field if one["id"] == field["id"] else one for one in dataset.fields]
        )
        return field

    async def delete_field(self, asked: _OfField) -> None:
        field = _field(await self._store.dataset(asked.dataset_id), asked.metadata_id)
        await self._change(asked, lambda dataset: [one for one in dataset.fields if one["id"] != field["id"]])

    async def list_built_in_fields(self, asked: OfDataset) -> Json:
        await self._store.dataset(asked.dataset_id)
        return {"fields": [{"name": name, "type": kind} for name, kind in BUILT_IN.items()]}

    async def switch_built_in_fields(self, asked: _Switch) -> Json:
        statement = update(datasets).filter_by(id=asked.dataset_id).values(shows_built_in=asked.action == "enable")
        await self._store.change(asked.dataset_id, lambda connection, _: connection.execute(statement))
        return {"result": "success"}

    async def set_metadata(self, asked: _Set) -> Json:
        def assign(connection: Connection, dataset: Row) -> None:
            for one in asked.operation_data:
                stored = select(documents.c.field_values).filter_by(id=one.document_id)
                values = (connection.scalar(stored) if one.partial_update else None) or {}
                # Clients send back the built-in fields that they were shown.
                for given in (given for given in one.metadata_list if given.id != "built-in"):
                    field = _field(dataset, given.id)
                    values[given.id] = typed(field["name"], field["type"], given.value)
                values = {field_id: value for field_id, value in values.items() if value is not None}
                change_documents(connection, dataset, [one.document_id], field_values=values)

        await self._store.change(asked.dataset_id, assign)
        return {"result": "success"}

    async def _change(self, asked: OfDataset, fields_of: Callable[[Row], list[Json]]) -> None:
        def change(connection: Connection, dataset: Row) -> None:
            fields = fields_of(dataset)
            ((name, uses),) = Counter([*BUILT_IN, *(field["name"] for field in fields)]).most_common(1)
            if uses > 1:
                raise invalid(f"There is a metadata field named {name} already.")
            connection.execute(update(datasets).filter_by(id=dataset.id).values(fields=fields))

        await self._store.change(asked.dataset_id, change)


def _field(dataset: Row, field_id: str) -> Json:
    fields: list[Json] = [field for field in dataset.fields if field["id"] == field_id]
    if not fields:
        raise missing("metadata field")
    return fields[0]
