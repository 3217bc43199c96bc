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
from tailrace.files import File, files_in
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.store.conversations import Conversation, ConversationStore
from tailrace_files import Owner


class Transcript:
    def __init__(self, owner: Owner, inputs: Values, turns: Sequence[Turn]) -> None:
        self._owner = owner
        self._inputs = {name: value for name, value in inputs.items() if not files_in(value)}
        self._turns = turns
        self._files = [file for value in inputs.values() for file in files_in(value)]
        self._files += [file for turn in turns for file in turn.files]

    def id_for(self, query: str, files: Sequence[File]) -> str:
        return str(uuid.UUID(self._digest(self._turns, query, files) + uuid.uuid4().hex[16:]))

    async def conversation(self, store: ConversationStore, has_variables: bool) -> Conversation:
        """As it stood after the last turn. If that was not said here, the variables start anew.

        Callers may share a user. If several have said the same, a variable on which they differ may be another's.
        """
        if not (self._turns and has_variables):
            return Conversation(len(self._turns), {})
        *earlier, last = self._turns
        first, final = (str(uuid.UUID(self._digest(earlier, last.query) + digit * 16)) for digit in "0f")
        tries = await store.endings(first, final, *self._owner)
        left = [variables for answer, variables in tries if answer.strip() == last.answer.strip()] or [{}]
        agreed = {name: value for name, value in left[0].items() if all(one.get(name) == value for one in left)}
        return Conversation(len(self._turns), agreed)

    def _digest(self, turns: Sequence[Turn], query: str, files: Sequence[File] = ()) -> str:
        # A file is stored anew each time that it is sent, so its id says nothing.
        shown = sorted({(file["filename"], file["size"]) for file in [*self._files, *files]})
        said = [self._owner, self._inputs, [(turn.query.strip(), turn.answer.strip()) for turn in turns], query.strip()]
        return hashlib.sha256(msgspec.json.encode([*said, *shown], order="sorted")).hexdigest()[:16]
