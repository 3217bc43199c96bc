"""Admits a new run, gives it its place in its conversation, and starts it."""

from __future__ import annotations

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple

import msgspec
from grpc import StatusCode

from tailrace.executions import Values
from tailrace_engine.catalog import Version
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.core.entries import Begun
from tailrace_engine.core.links import relinked
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.metrics import waiting_for
from tailrace_engine.needs import Needs
from tailrace_engine.nodes.start import InputError, Start
from tailrace_engine.running.admission import Admission
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.live import LiveRun
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.transcripts import Transcript
from tailrace_engine.running.turns import Place, no_conversation, released_on_error
from tailrace_engine.store.conversations import Conversation
from tailrace_engine.store.runs import Header, RequestKey
from tailrace_files import Owner
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal, invalid

Listen = Callable[[LiveRun], object]


class Request(NamedTuple):
    user: str
    inputs: Values
    files: list[Any] = []
    query: str = ""
    conversation_id: str = ""
    key: RequestKey | None = None
    run_id: str = ""
    """Empty makes a new one."""
    trigger: str = ""
    """The node that the run begins at. Its inputs are checked already."""
    origin: tuple[str, str] | None = None
    """For a fork: the run that it repeats, and the node that it does again. Its inputs are checked already."""
    parent_id: str = ""
    history: list[Turn] | None = None
    """In place of the stored turns."""
    auto_name: bool = False


def request_key(app_id: str, user: str, key: str, content: object) -> RequestKey | None:
    """Of an idempotency key, and of what was asked under it."""
    if not key:
        return None
    return RequestKey(
        *(
            hashlib.sha256(msgspec.json.encode(part, order="sorted")).hexdigest()
            for part in ([app_id, user, key], content)
        )
    )


class Starter:
    def __init__(
        self, runs: Runs, needs: Needs, ledger: Ledger, attachments: Attachments, admission: Admission
    ) -> None:
        self.admission = admission
        self._runs = runs
        self._needs = needs
        self._ledger = ledger
        self._attachments = attachments

    async def start(self, version: Version, request: Request, listen: Listen) -> Header:
        """Raises Refusal. `listen` is called before the first event, unless the request's key has a run already."""
        arrival = self._arrive(version, request, listen)
        return await (asyncio.shield(arrival) if request.key else arrival)

    async def start_stored(self, version: Version, request: Request) -> Header:
        """For a caller that wants no events, only the promise that the run is stored."""
        started: list[LiveRun] = []
        header = await self.start(version, request, started.append)
        for run in started:
            await run.settled()
        return header

    async def admit(self, version: Version) -> None:
        if version.program.needs and (unmet := await self._needs.unmet(version.app_id, version.program)):
            message = " ".join(f"The app needs the {need.kind} {need.name}. {need.fix}" for need in unmet)
            reason = "provider_not_initialize" if unmet[0].kind == "model" else "app_unavailable"
            raise Refusal(StatusCode.FAILED_PRECONDITION, reason, message)
        await self._ledger.admit(version.app_id, version.program.name)

    async def check_inputs(self, version: Version, entry: Start, user: str, given: Values) -> Values:
        with _refusing_bad_input("inputs_json"):
            return await self._attachments.for_inputs(entry.inputs, entry.check(given), Owner(version.app_id, user))

    def launch(
        self, state: Replay, request: Request, conversation: Conversation, turn: Place | None
    ) -> tuple[LiveRun, Begun]:
        """The run in memory, and the entry that sets it to work."""
        header, program = state.header, state.version.program
        system: Values = {
            "files": request.files,
            "user_id": header.end_user,
            "app_id": header.app_id,
            "workflow_id": header.version_id,
            "workflow_run_id": header.id,
        }
        if program.mode != "workflow":
            system["query"] = request.query
        if header.conversation_id:
            system |= {"conversation_id": header.conversation_id, "dialogue_count": conversation.turns + 1}
        else:
            system["timestamp"] = int(header.created_at)
        variables = program.variables_from(conversation.variables)
        run = self._runs.add(state, request.key)
        run.turn = turn
        entry = request.trigger or program.start.id
        history = (
            None if request.history is None else [(one.query, one.answer, [*one.files]) for one in request.history]
        )
        return run, Begun(
            header.created_at, request.inputs, system, variables, entry, request.origin, history, request.auto_name
        )

    async def _arrive(self, version: Version, request: Request, listen: Listen) -> Header:
        line = version.app_id, request.user, request.conversation_id
        with nullcontext() if request.parent_id else self.admission.arriving(*line):
            if request.key:
                return await self._start_once(version, request, request.key, listen)
            return (await self._start(version, request, listen)).state.header

    async def _start_once(self, version: Version, request: Request, key: RequestKey, listen: Listen) -> Header:
        """The key's lock is held until the run is stored, even if its caller has gone."""
        place = await self._runs.turns.acquire(key.name)
        try:
            if found := await self._runs.stores.runs.find_by_key(key.name):
                if found[1] != key.content:
                    raise Refusal(
                        StatusCode.ALREADY_EXISTS,
                        "idempotency_conflict",
                        "This Idempotency-Key was used for another request.",
                    )
                return found[0]
            run = await self._start(version, request, listen)
            await run.settled()
            return run.state.header
        finally:
            place.release()

    async def _start(self, version: Version, request: Request, listen: Listen) -> LiveRun:
        await self.admit(version)
        request = request if request.trigger else await self._checked(version, request)
        run_id, user, parent_id = request.run_id or new_id(), request.user, request.parent_id
        conversation_id, conversation, turn = await self._take_turn(version, request)
        async with AsyncExitStack() as seated:
            with released_on_error(turn):
                # A child run is part of its parent's work, and that has been admitted.
                here = bool(parent_id) or await seated.enter_async_context(self.admission.seat(version, run_id))
                header = Header(run_id, version.app_id, version.id, user, conversation_id, time.time(), parent_id)
                run, begun = self.launch(Replay(header, version, self._runs.stores), request, conversation, turn)
            listen(run)
            if here:
                run.work(begun)
            else:
                run.apply(begun)
                self._runs.spawn(self._runs.give_up([run]))
        return run

    async def _checked(self, version: Version, request: Request) -> Request:
        inputs = await self.check_inputs(version, version.program.start, request.user, request.inputs)
        rules, owner = version.program.attachments, Owner(version.app_id, request.user)
        with _refusing_bad_input("files_json"):
            files = await self._attachments.for_message(rules, request.files, owner)
            history = request.history and [
                one._replace(files=await self._attachments.for_message(rules, [*one.files], owner))
                for one in request.history
            ]
        return request._replace(inputs=inputs, files=files, history=history)

    async def _take_turn(self, version: Version, request: Request) -> tuple[str, Conversation, Place | None]:
        """The id of the run's conversation, how that stands, and its turn."""
        store, owner = self._runs.stores.conversations, Owner(version.app_id, request.user)
        if request.history is not None and not request.conversation_id:
            transcript = Transcript(owner, request.inputs, request.history)
            conversation_id = transcript.id_for(request.query, request.files)
            conversation = await transcript.conversation(store, bool(version.program.conversation_variables))
        elif version.program.is_chat:
            conversation_id, conversation = request.conversation_id or new_id(), Conversation(0, {})
        else:
            return "", Conversation(0, {}), None
        with waiting_for("turn"):
            turn = await self._runs.turns.acquire(conversation_id, not request.conversation_id)
        with released_on_error(turn):
            found = await store.find(conversation_id, *owner) if request.conversation_id else conversation
            if found is None:
                raise no_conversation()
            links = await self._attachments.new_links(owner, [found.variables])
        return conversation_id, found._replace(variables=relinked(found.variables, links)), turn


@contextmanager
def _refusing_bad_input(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise invalid(str(error), field=field) from None
