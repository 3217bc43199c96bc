"""Retries and forks: a new run, which takes over the outcomes of another wherever they still hold."""

from __future__ import annotations

import time

from tailrace.executions import Values
from tailrace.files import files_in
from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.core.entries import Begun, Entry
from tailrace_engine.core.links import relinked
from tailrace_engine.metrics import waiting_for
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.starting import Request, Starter
from tailrace_engine.running.turns import Place, released_on_error
from tailrace_engine.store.conversations import Conversation
from tailrace_engine.store.runs import Header
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import invalid


class Forks:
    def __init__(self, catalog: Catalog, runs: Runs, starter: Starter) -> None:
        self._catalog = catalog
        self._runs = runs
        self._starter = starter

    async def retry(self, run_id: str) -> Header:
        origin, begun = await self._read(run_id)
        if origin.status not in ("failed", "stopped"):
            raise invalid(f"Only a failed or stopped run can be retried. This one's status is {origin.status}.")
        return await self._repeat(origin, begun, origin.version, _request(origin, begun, ""), in_place=True)

    async def fork(self, run_id: str, at: str, inputs: Values, query: str, source: bytes) -> Header:
        """Raises InvalidApp for an edited file that could never run."""
        origin, begun = await self._read(run_id)
        program = await self._catalog.compile(source) if source else origin.version.program
        if at and all(node.id != at for node in program.graph.walk()):
            raise invalid(f"The app has no node {at}.")
        if begun.entry not in program.entries:
            raise invalid(f"The run began at the node {begun.entry}, which the file lacks.")
        version, request = origin.version, _request(origin, begun, at)
        checked = await self._starter.check_inputs(
            version, program.entries[begun.entry], request.user, begun.inputs | inputs
        )
        if unknown := inputs.keys() - checked.keys():
            raise invalid(f"The app has no input {min(unknown)}.")
        if source:
            stored, _ = await self._catalog.create_version(version.app_id, source, current=False)
            version = await self._catalog.version(stored.id)
        # An unchanged file stays the one that it was, so that what read it is not done again.
        kept = {
            name: value
            for name, value in begun.inputs.items()
            if name not in inputs and (name not in checked or files_in(value))
        }
        request = request._replace(inputs=checked | kept, query=query or request.query)
        return await self._repeat(origin, begun, version, request, in_place=False)

    async def _read(self, run_id: str) -> tuple[Replay, Begun]:
        first: list[Entry] = []
        origin = await self._runs.replay(await self._runs.find(run_id))
        await origin.skip_to_end(lambda entry: None if first else first.append(entry))
        assert isinstance(first[0], Begun)
        return origin, first[0]

    async def _repeat(self, origin: Replay, begun: Begun, version: Version, request: Request, in_place: bool) -> Header:
        with waiting_for("room"):
            await self._starter.admission.open.wait()
        await self._starter.admit(version)
        assert request.origin is not None
        number = begun.system.get("dialogue_count", 1)
        precedents = await self._runs.learn_precedents(version.program, request.origin)
        files = relinked({"files": request.files}, precedents.links)["files"]
        request = request._replace(inputs=relinked(request.inputs, precedents.links), files=files)
        conversation_id, turn = await self._place(origin, number, in_place)
        header = Header(new_id(), version.app_id, version.id, request.user, conversation_id, time.time())
        with released_on_error(turn):
            state = Replay(header, version, self._runs.stores)
            variables = relinked(begun.conversation, precedents.links) if number > 1 else {}
            run, entry = self._starter.launch(state, request, Conversation(number - 1, variables), turn)
        run.precedents = precedents
        run.work(entry)
        await run.settled()
        return header

    async def _place(self, state: Replay, number: int, in_place: bool) -> tuple[str, Place | None]:
        """A retry takes the place of its conversation's last turn. All else would rewrite the past, and gets a copy."""
        origin, left = state.header, state.fold.scheduler.scope.all_of("conversation")
        conversations, turns = self._runs.stores.conversations, self._runs.turns
        if not origin.conversation_id:
            return "", None
        if in_place:
            turn = await turns.acquire(origin.conversation_id)
            with released_on_error(turn):
                now = await conversations.find(origin.conversation_id, *origin.owner)
                # An earlier turn that was paused may have written since.
                if now and now.variables == left and await conversations.is_last(origin, number):
                    return origin.conversation_id, turn
            turn.release()
        copy_id = new_id()
        await conversations.copy_turns(origin.conversation_id, copy_id, number)
        return copy_id, await turns.acquire(copy_id, new=True)


def _request(origin: Replay, begun: Begun, at: str) -> Request:
    files, query = begun.system["files"], begun.system.get("query", "")
    history = None if begun.history is None else [Turn(*turn) for turn in begun.history]
    return Request(
        origin.header.end_user,
        begun.inputs,
        files,
        query,
        trigger=begun.entry,
        origin=(origin.header.id, at),
        history=history,
    )
