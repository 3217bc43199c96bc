"""Turns a run into a case. The draft is rehearsed, and expects what that gives, so it passes as it stands."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Sequence
from contextlib import suppress

from tailrace.executions import Values
from tailrace_engine.cases.drafting import Draft
from tailrace_engine.cases.files import CaseFiles
from tailrace_engine.cases.format import Nested, load_cases
from tailrace_engine.cases.rehearsal import rehearse
from tailrace_engine.cases.scenes import Play
from tailrace_engine.cases.scrubbing import Scrubber
from tailrace_engine.cases.stage import Stage
from tailrace_engine.core.entries import Begun
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.schema import RUNNABLE
from tailrace_files import FileError, Owner, Storage
from tailrace_rpc.refusals import invalid

_MOST_TURNS = 500
_MOST_FILE_BYTES = 8 * 1024 * 1024


class Recorder:
    def __init__(self, runs: Runs, storage: Storage, stage: Stage) -> None:
        self._runs = runs
        self._storage = storage
        self._stage = stage

    async def record(self, run_id: str) -> str:
        """Raises Refusal."""
        replay = await self._runs.replay(await self._runs.find(run_id))
        cast = await self._stage.cast(replay.version.source)
        draft = Draft(replay, cast)
        await replay.skip_to_end(draft.watch)
        if replay.status in RUNNABLE:
            raise invalid("The run is still at work. Record it once it has ended or paused.")
        header, history = replay.header, await self._history(replay, draft.begun)
        case = await asyncio.to_thread(draft.case, [{"query": turn[0], "answer": turn[1]} for turn in history])
        contents = await self._contents(draft, header.owner)

        file = load_cases(case | {"contents": contents})
        play = Play(Nested(file), cast, CaseFiles(file.contents, {}))
        if play.mistakes:
            raise invalid(f"The run cannot be made into a case. {draft.scrubber.scrub(play.mistakes[0].message)}")
        (rehearsal,) = [one async for one in rehearse(play, self._stage.limits, recording=True)]
        return await asyncio.to_thread(lambda: "".join(draft.text(case, rehearsal, contents)))

    async def _history(self, replay: Replay, begun: Begun) -> Sequence[Sequence[object]]:
        """What the caller sent, if it keeps the transcript, and otherwise what is stored."""
        if (sent := replay.fold.scheduler.history) is not None:
            return sent
        number = begun.system.get("dialogue_count", 1)
        return await self._runs.stores.conversations.history(replay.header.conversation_id, number, _MOST_TURNS)

    async def _contents(self, draft: Draft, owner: Owner) -> Values:
        """A file that is too large, is gone or holds a secret is kept as its name and size."""
        contents, room = {}, _MOST_FILE_BYTES
        for name, file in draft.files.values():
            content: Values = {"size": file.get("size") if isinstance(file.get("size"), int) else 0}
            with suppress(FileError):
                if (size := (await self._storage.find(str(file.get("related_id")), *owner))["size"]) <= room:
                    data, room = await self._storage.read(file, owner), room - size
                    content = await asyncio.to_thread(_content, data, draft.scrubber)
            contents[name] = {"mime_type": str(file.get("mime_type")), **content}
        return contents


def _content(data: bytes, scrubber: Scrubber) -> Values:
    text = data.decode(errors="replace")
    if text.encode() == data and "\0" not in text:
        return {"text": scrubber.scrub(text)}
    return {"base64": base64.encodebytes(data).decode()} if scrubber.is_clean(text) else {"size": len(data)}
