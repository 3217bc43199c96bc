"""What end users think of messages."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, delete, select

from tailrace_engine.store.schema import conversations, feedback
from tailrace_store import Database, Vault


class Feedback(NamedTuple):
    message_id: str
    id: str
    app_id: str
    conversation_id: str
    end_user_id: str
    rating: str
    created_at: float
    updated_at: float
    comment: str


class FeedbackStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def put(self, given: Feedback, seal: bool) -> None:
        row = given._asdict() | {"comment": self._vault.pack(msgspec.json.encode(given.comment), seal)}
        conversation = select(conversations.c.id).filter_by(id=given.conversation_id)

        def put(connection: Connection) -> None:
            if not given.conversation_id or connection.scalar(conversation):  # It may just have been deleted.
                connection.execute(self._database.upsert(feedback, "rating", "comment", "updated_at"), row)

        await self._database.write(put, lock=given.conversation_id)

    async def remove(self, message_id: str) -> bool:
        return bool(await self._database.execute(delete(feedback).filter_by(message_id=message_id)))

    async def newest(self, app_id: str, skip: int, most: int) -> list[Feedback]:
        query = select(*feedback.c[Feedback._fields]).filter_by(app_id=app_id).order_by(feedback.c.created_at.desc())
        return [
            Feedback(*row)._replace(comment=msgspec.json.decode(self._vault.unpack(row.comment)))
            for row in await self._database.read(query.offset(skip).limit(most))
        ]
