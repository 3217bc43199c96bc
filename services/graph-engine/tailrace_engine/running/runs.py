"""Starts runs, picks up unfinished ones, and knows which are live."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from grpc import StatusCode

from tailrace.executions import Values
from tailrace_dsl.value_types import fits
from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.core.entries import Begun, Recovered
from tailrace_engine.core.fold import Page
from tailrace_engine.ids import new_id
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.needs import Needs
from tailrace_engine.nodes.start import InputError
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.feed import Feed
from tailrace_engine.running.live import LiveRun, Surroundings
from tailrace_engine.running.replay import Replay
from tailrace_engine.store.conversations import Conversation
from tailrace_engine.store.runs import Header, RunStore
from tailrace_files import Owner
from tailrace_rpc.refusals import Refusal, invalid, not_found, unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_SHUTTING_DOWN = "The engine is shutting down. Runs that have begun go on at its next start."


class Request(NamedTuple):
    user: str
    inputs: Values
    files: list[Any]
    query: str
    conversation_id: str


class Runs:
    def __init__(
        self,
        catalog: Catalog,
        store: RunStore,
        needs: Needs,
        ledger: Ledger,
        attachments: Attachments,
        surroundings: Surroundings,
    ) -> None:
        self._catalog = catalog
        self._store = store
        self._needs = needs
        self._ledger = ledger
        self._attachments = attachments
        self._surroundings = surroundings
        self._live: dict[str, LiveRun] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._closed = False

    def live(self, run_id: str) -> LiveRun | None:
        return self._live.get(run_id)

    async def start(self, version: Version, request: Request, listen: Callable[[Header, Feed], T]) -> T:
        """Raises Refusal. `listen` is called before the first event, and its result is returned."""
        program = version.program
        await self._admit(version)
        request = await self._checked(version, request)
        conversation_id, turn, conversation = "", None, Conversation(0, {})
        if program.is_chat:
            conversation_id = request.conversation_id or new_id()
            turn = await self._await_turn(conversation_id)
        try:
            if program.is_chat and request.conversation_id:
                conversation = await self._conversation(version, request)
            if self._closed:
                raise unavailable(_SHUTTING_DOWN)
        except BaseException:
            if turn:
                turn.release()
            raise
        header = Header(new_id(), version.app_id, version.id, request.user, conversation_id, time.time())
        run = self._make_live(Replay(header, version), turn)
        listener = listen(header, run.feed)
        run.runner.start(_begun(header, version, request, conversation))
        return listener

    async def find(self, version: Version, user: str, run_id: str) -> Replay:
        """A run of this app and this user, with nothing read yet."""
        header = await self._store.find(run_id)
        if header is None or (header.app_id, header.end_user) != (version.app_id, user):
            raise not_found("There is no such run.")
        return Replay(header, await self._catalog.version(header.version_id))

    def catch_up(self, replay: Replay) -> AsyncIterator[Page]:
        return replay.catch_up(self._store, self._surroundings.vault)

    async def recover(self) -> None:
        for header in await self._store.unfinished():
            try:
                replay = Replay(header, await self._catalog.version(header.version_id))
                async for _ in self.catch_up(replay):
                    pass
            except Exception:
                log.exception("Run %s cannot be picked up", header.id)
                continue
            await self._ledger.load(header.app_id, replay.version.program.name)
            turn = await self._await_turn(header.conversation_id) if header.conversation_id else None
            self._make_live(replay, turn).runner.start(Recovered(time.time()))

    async def close(self) -> None:
        self._closed = True
        for run in self._live.values():
            run.runner.interrupt()
        await self._surroundings.committer.drain()
        for run in list(self._live.values()):
            run.abandon(unavailable(_SHUTTING_DOWN))

    async def _admit(self, version: Version) -> None:
        if version.program.needs and (unmet := await self._needs.unmet(version.app_id, version.program)):
            message = " ".join(f"The app needs the {need.kind} {need.name}. {need.fix}" for need in unmet)
            reason = "provider_not_initialize" if unmet[0].kind == "model" else "app_unavailable"
            raise Refusal(StatusCode.FAILED_PRECONDITION, reason, message)
        await self._ledger.admit(version.app_id, version.program.name)

    async def _checked(self, version: Version, request: Request) -> Request:
        program, owner = version.program, Owner(version.app_id, request.user)
        try:
            inputs, files = await self._attachments.resolve(
                program, program.start.check(request.inputs), request.files, owner
            )
        except InputError as error:
            raise invalid(str(error)) from None
        return request._replace(inputs=inputs, files=files)

    async def _await_turn(self, conversation_id: str) -> asyncio.Lock:
        turn = self._turns.setdefault(conversation_id, asyncio.Lock())
        await turn.acquire()
        return turn

    async def _conversation(self, version: Version, request: Request) -> Conversation:
        found = await self._surroundings.conversations.find(request.conversation_id, version.app_id, request.user)
        if found is None:
            raise not_found("Conversation Not Exists.")  # Dify's clients look for these words.
        return found

    def _make_live(self, state: Replay, turn: asyncio.Lock | None) -> LiveRun:
        def on_gone() -> None:
            del self._live[state.header.id]
            if turn:
                turn.release()

        run = self._live[state.header.id] = LiveRun(state, self._surroundings, on_gone)
        return run


def _begun(header: Header, version: Version, request: Request, conversation: Conversation) -> Begun:
    system: Values = {
        "files": request.files,
        "user_id": header.end_user,
        "app_id": header.app_id,
        "workflow_id": header.version_id,
        "workflow_run_id": header.id,
    }
    if version.program.mode != "workflow":
        system["query"] = request.query
    if header.conversation_id:
        system |= {"conversation_id": header.conversation_id, "dialogue_count": conversation.turns + 1}
    else:
        system["timestamp"] = int(header.created_at)
    variables = dict(conversation.variables)
    for declared in version.program.conversation_variables:
        # A variable starts anew if a later version has changed its type.
        if not fits(variables.get(declared.name), declared.value_type):
            variables[declared.name] = declared.value
    return Begun(header.created_at, request.inputs, system, variables)
