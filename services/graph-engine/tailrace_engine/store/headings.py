"""Conversations, as a list shows them."""

from __future__ import annotations

from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Select, func, select, tuple_, update

from tailrace_engine.store.messages import Content, Details, Message, MessageStore
from tailrace_engine.store.schema import conversations, messages
from tailrace_store import Database, Vault

ORDERS = [f"{sign}{key}" for key in ("created_at", "updated_at") for sign in ("", "-")]


class Heading(NamedTuple):
    id: str
    created_at: float
    updated_at: float
    name: str
    """Empty until it is named."""
    first: Message


class HeadingStore:
    def __init__(self, database: Database, vault: Vault, turns: MessageStore) -> None:
        self._database = database
        self._vault = vault
        self._turns = turns

    async def find(self, conversation_id: str, app_id: str, user: str) -> Heading | None:
        found = await self._read(conversations.c.id == conversation_id, *_owned_by(app_id, user))
        return found[0] if found else None

    async def page(self, app_id: str, user: str, order: str, last: Heading | None, most: int) -> list[Heading]:
        names, falling = (order.lstrip("-"), "id"), order.startswith("-")
        columns = [conversations.c[name] for name in names]
        query = select(conversations.c.id).where(*_owned_by(app_id, user), conversations.c.origin_id == "")
        if last:
            key, seen = tuple_(*columns), tuple(getattr(last, name) for name in names)
            query = query.where(key < seen if falling else key > seen)
        query = query.order_by(*(one.desc() if falling else one for one in columns)).limit(most)
        ids = [row.id for row in await self._database.read(query)]  # From the index alone.
        return sorted(await self._read(conversations.c.id.in_(ids)), key=lambda heading: ids.index(heading.id))

    async def rename(self, conversation_id: str, name: str, at: float, seal: bool) -> None:
        statement = update(conversations).filter_by(id=conversation_id)
        await self._database.execute(statement.values(name=self._pack(name, seal), updated_at=at))

    async def name_if_unnamed(self, conversation_id: str, name: str, seal: bool) -> None:
        """It keeps its place in the list."""
        statement = update(conversations).filter_by(id=conversation_id, name=None)
        await self._database.execute(statement.values(name=self._pack(name, seal)))

    def _pack(self, name: str, seal: bool) -> bytes:
        return self._vault.pack(msgspec.json.encode(name), seal)

    async def _read(self, *conditions: ColumnElement[bool]) -> list[Heading]:
        # A first turn of an earlier format has no message while it runs.
        absent = Message("", Content("", ""), Details())
        return [
            Heading(
                row.id,
                row.created_at,
                row.updated_at,
                msgspec.json.decode(self._vault.unpack(row.name)) if row.name else "",
                self._turns.decode(row.run_id, row.content, row.details) if row.run_id else absent,
            )
            for row in await self._database.read(_headings().where(*conditions))
        ]


def _owned_by(app_id: str, user: str) -> list[ColumnElement[bool]]:
    return [conversations.c.app_id == app_id, conversations.c.end_user == user]


def _headings() -> Select[*tuple[Any, ...]]:
    query = select(
        *conversations.c["id", "created_at", "updated_at", "name"], *messages.c["run_id", "content", "details"]
    )
    turns = messages.alias()
    first = select(func.min(turns.c.turn)).where(turns.c.conversation_id == conversations.c.id).scalar_subquery()
    is_first = (messages.c.conversation_id == conversations.c.id) & (messages.c.turn == first)
    return query.outerjoin_from(conversations, messages, is_first)
