"""Conversations, as their turns need them. They are written with the journal, by `commits.py`."""

from __future__ import annotations

from typing import Any, NamedTuple

import msgspec
from sqlalchemy import insert, literal, select, update

from tailrace.executions import Values
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.store.messages import Content
from tailrace_engine.store.runs import Header
from tailrace_engine.store.schema import conversations, messages
from tailrace_store import Database, Vault

_MOST_ENDINGS = 100


class Conversation(NamedTuple):
    turns: int
    variables: Values


class ConversationStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def find(self, conversation_id: str, app_id: str, user: str) -> Conversation | None:
        query = select(*conversations.c["turns", "variables"]).filter_by(
            id=conversation_id, app_id=app_id, end_user=user
        )
        rows = await self._database.read(query)
        return Conversation(rows[0].turns, msgspec.json.decode(self._vault.unpack(rows[0].variables))) if rows else None

    async def history(self, conversation_id: str, before: int, most_turns: int) -> list[Turn]:
        """Oldest first, less those that moderation refused, and those without text, which models refuse."""
        query = select(messages.c.content).filter_by(conversation_id=conversation_id).where(messages.c.turn < before)
        rows = await self._database.read(query.order_by(messages.c.turn.desc()).limit(most_turns))
        contents = [msgspec.json.decode(self._vault.unpack(row.content), type=Content) for row in reversed(rows)]
        return [
            Turn(content.query, content.answer, content.files, content.rounds)
            for content in contents
            if content.query and content.answer and not content.refused
        ]

    async def endings(self, first_id: str, last_id: str, app_id: str, user: str) -> list[tuple[str, Values]]:
        """The last answer and the variables of the newest conversations in a range of ids."""
        is_last = (messages.c.conversation_id == conversations.c.id) & (messages.c.turn == conversations.c.turns)
        query = select(messages.c.content, conversations.c.variables).join_from(conversations, messages, is_last)
        query = query.where(
            conversations.c.id.between(first_id, last_id),
            conversations.c.app_id == app_id,
            conversations.c.end_user == user,
        )
        rows = await self._database.read(query.order_by(conversations.c.updated_at.desc()).limit(_MOST_ENDINGS))
        decoded = [[msgspec.json.decode(self._vault.unpack(column)) for column in row] for row in rows]
        return [(content["answer"], variables) for content, variables in decoded]

    async def is_last(self, header: Header, number: int) -> bool:
        """Whether this run is still its conversation's last turn."""
        query = select(messages.c.run_id).filter_by(conversation_id=header.conversation_id, turn=number)
        query = query.join(conversations, conversations.c.id == messages.c.conversation_id).where(
            conversations.c.turns == number
        )
        return [row.run_id for row in await self._database.read(query)] == [header.id]

    async def copy_turns(self, source_id: str, target_id: str, before: int) -> None:
        turns = select(literal(target_id), *messages.c["turn", "run_id", "content", "details"]).select_from(messages)
        copy = insert(messages).from_select(
            list(messages.c), turns.where(messages.c.conversation_id == source_id, messages.c.turn < before)
        )
        await self._database.write(lambda connection: connection.execute(copy))

    async def set_variables(self, conversation_id: str, variables: Values, at: float, seal: bool) -> None:
        """The caller holds the conversation's turn."""
        stored = self._vault.pack(msgspec.json.encode(variables), seal)
        await self._database.execute(
            update(conversations).filter_by(id=conversation_id).values(variables=stored, updated_at=at)
        )

    def row(self, header: Header, conversation: Conversation, origin_id: str, at: float, seal: bool) -> dict[str, Any]:
        return {
            "id": header.conversation_id,
            "app_id": header.app_id,
            "end_user": header.end_user,
            "created_at": header.created_at,
            "updated_at": at,
            "turns": conversation.turns,
            "variables": self._vault.pack(msgspec.json.encode(conversation.variables), seal),
            "origin_id": origin_id,
        }
