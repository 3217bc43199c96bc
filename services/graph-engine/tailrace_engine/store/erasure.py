"""Finds all that is stored of a conversation, and deletes it."""

from __future__ import annotations

from collections import Counter

from sqlalchemy import Connection, Select, delete, select

from tailrace_engine.store.expenses import ExpenseStore, day_of
from tailrace_engine.store.runs import Header
from tailrace_engine.store.schema import (
    IN_CONVERSATION,
    IS_CHILD,
    IS_DERIVED,
    conversations,
    feedback,
    forms,
    journal,
    messages,
    runs,
)
from tailrace_store import Database


class ErasureStore:
    def __init__(self, database: Database, expenses: ExpenseStore) -> None:
        self._database = database
        self._expenses = expenses

    async def unfinished(self, conversation_id: str) -> list[Header]:
        """Its runs and their children, oldest first."""
        query = select(*runs.c[Header._fields]).where(runs.c.id.in_(_family(conversation_id)))
        rows = await self._database.read(query.where(runs.c.finished_at.is_(None)).order_by(runs.c.id))
        return [Header(*row) for row in rows]

    async def derived(self, conversation_id: str) -> set[str]:
        """Its forks, and the conversations of the apps that it called as tools."""
        # These outlast pruning. In a fork they are copies, and what came of them is not the fork's.
        own = conversations.alias()
        turns = select(messages.c.run_id).join(own, own.c.id == messages.c.conversation_id)
        turns = turns.where(own.c.id == conversation_id, own.c.origin_id == "")
        query, origin = select(conversations.c.id).where(IS_DERIVED), conversations.c.origin_id
        return {
            row.id
            for origins in (_family(conversation_id), turns)
            for row in await self._database.read(query.where(origin.in_(origins)))
        }

    async def erase(self, conversation_id: str) -> None:
        """What its runs cost is kept, or deleting would be a way round the app's quota."""
        family = _family(conversation_id)
        costs = select(*runs.c["app_id", "created_at", "tokens", "nanodollars"]).where(runs.c.id.in_(family))

        def erase(connection: Connection) -> None:
            tokens: Counter[tuple[str, int]] = Counter()
            nanodollars: Counter[tuple[str, int]] = Counter()
            for run in connection.execute(costs).all():
                tokens[run.app_id, day_of(run.created_at)] += run.tokens
                nanodollars[run.app_id, day_of(run.created_at)] += run.nanodollars
            for key in tokens:
                connection.execute(self._expenses.adding(*key, tokens[key], nanodollars[key]))
            for column in journal.c.run_id, forms.c.run_id, runs.c.id:
                connection.execute(delete(column.table).where(column.in_(family)))
            for column in feedback.c.conversation_id, messages.c.conversation_id, conversations.c.id:
                connection.execute(delete(column.table).where(column == conversation_id))

        await self._database.write(erase, lock=conversation_id)


def _family(conversation_id: str) -> Select[str]:
    """The ids of a conversation's runs, their children, and so on."""
    turns = select(runs.c.id).where(IN_CONVERSATION, runs.c.conversation_id == conversation_id).cte(recursive=True)
    family = turns.union_all(select(runs.c.id).where(IS_CHILD, runs.c.parent_id == turns.c.id))
    return select(family.c.id)
