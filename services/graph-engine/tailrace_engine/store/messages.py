"""The messages of conversations. They are written with the journal, by `commits.py`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import select

from tailrace.executions import Form, Log, Node, Values
from tailrace.files import File
from tailrace.usage import Usage
from tailrace_engine.store.runs import Header
from tailrace_engine.store.schema import conversations, feedback, messages
from tailrace_store import Database, Vault


class Content(Struct, omit_defaults=True):
    """What a model remembers of a turn. The query is not masked."""

    query: str
    answer: str
    files: Sequence[File] = ()
    rounds: Sequence[Values] = ()
    refused: bool = False


class Round(Struct):
    execution: int
    started_at: float
    log: Log


class Answer(Struct):
    action_id: str
    action_title: str
    content: str
    fields: Values


class Question(Struct):
    execution: int
    node: Node
    form: Form
    answer: Answer | None


class Details(Struct, omit_defaults=True):
    """What else was shown of a turn. The defaults stand in for one of an earlier format whose run was pruned."""

    created_at: float = 0.0
    status: str = "succeeded"
    error: str = ""
    inputs: Values = {}
    files: list[File] = []
    """Of the answer."""
    citations: list[Values] = []
    rounds: list[Round] = []
    questions: list[Question] = []
    usage: Usage = Usage()
    introduction: str = ""
    auto_name: bool = False
    """This and the introduction are kept only with a first turn."""


class Message(NamedTuple):
    id: str
    content: Content
    details: Details
    rating: str = ""


class Place(NamedTuple):
    conversation_id: str
    turn: int


class MessageStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def place(self, message_id: str, app_id: str, user: str, conversation_id: str = "") -> Place | None:
        """A fork has copies of messages. Unless a conversation is named, this finds the original."""
        query = select(*messages.c["conversation_id", "turn"], *conversations.c["app_id", "end_user"])
        query = query.join_from(messages, conversations, conversations.c.id == messages.c.conversation_id)
        rows = await self._database.read(
            query.where(messages.c.run_id == message_id).order_by(conversations.c.created_at)
        )
        places = (Place(*row[:2]) for row in rows if (row.app_id, row.end_user) == (app_id, user))
        return next((place for place in places if conversation_id in ("", place.conversation_id)), None)

    async def latest(self, conversation_id: str, before: int | None, most: int) -> list[Message]:
        """Oldest first."""
        query = select(*messages.c["run_id", "content", "details"], feedback.c.rating)
        query = query.outerjoin_from(messages, feedback, feedback.c.message_id == messages.c.run_id)
        query = query.where(messages.c.conversation_id == conversation_id).order_by(messages.c.turn.desc()).limit(most)
        rows = await self._database.read(query if before is None else query.where(messages.c.turn < before))
        return [self.decode(*row) for row in reversed(rows)]

    def decode(self, run_id: str, content: bytes, details: bytes | None, rating: str | None = None) -> Message:
        return Message(
            run_id,
            msgspec.json.decode(self._vault.unpack(content), type=Content),
            msgspec.json.decode(self._vault.unpack(details or b"{}"), type=Details),
            rating or "",
        )

    def row(self, header: Header, number: int, content: Content, details: Details, seal: bool) -> dict[str, Any]:
        return {
            "conversation_id": header.conversation_id,
            "turn": number,
            "run_id": header.id,
            "content": self._vault.pack(msgspec.json.encode(content), seal),
            "details": self._vault.pack(msgspec.json.encode(details), seal),
        }
