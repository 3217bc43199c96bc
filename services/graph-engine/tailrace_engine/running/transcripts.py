"""Chats whose callers keep the transcript, and send all of it with each message.

Each such turn is a conversation of its own, so an edit or a second try disturbs nothing. The first half of its id is a
digest of all that was said up to its query. By that, the next turn finds the variables that this one left.
"""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Sequence

import msgspec

from tailrace.executions import Values
from tailrace.files import files_in
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.store.conversations import Conversation, ConversationStore
from tailrace_files import Owner


class Transcript:
    def __init__(self, owner: Owner, inputs: Values, turns: Sequence[Turn]) -> None:
        self._owner = owner
        # A file is stored anew each time that it is sent.
        self._inputs = {name: value for name, value in inputs.items() if not files_in(value)}
        self._turns = turns

    def id_for(self, query: str) -> str:
        return str(uuid.UUID(self._digest(self._turns, query) + uuid.uuid4().hex[16:]))

    async def conversation(self, store: ConversationStore, has_variables: bool) -> Conversation:
        """As it stood after the last turn. If that was not said here, the variables start anew."""
        if not (self._turns and has_variables):
            return Conversation(len(self._turns), {})
        *earlier, last = self._turns
        first, final = (str(uuid.UUID(self._digest(earlier, last.query) + digit * 16)) for digit in "0f")
        tries = await store.endings(first, final, *self._owner)
        left = next((variables for answer, variables in tries if answer.strip() == last.answer.strip()), {})
        return Conversation(len(self._turns), left)

    def _digest(self, turns: Sequence[Turn], query: str) -> str:
        said = [self._owner, self._inputs, [(turn.query.strip(), turn.answer.strip()) for turn in turns], query.strip()]
        return hashlib.sha256(msgspec.json.encode(said, order="sorted")).hexdigest()[:16]
