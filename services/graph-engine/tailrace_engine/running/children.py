"""An app as a tool: a run of its own, which its caller finds again after a crash or a pause.

If the child waits for a form, the caller shows a copy of that, and passes the answer on.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress

import msgspec
from msgspec.structs import replace

from tailrace.events import RunFinished, RunPaused
from tailrace.executions import Form, Values
from tailrace.files import files_in
from tailrace.tools.v1.catalog_pb2 import ChildApp, InvokeToolResponse, ToolResult
from tailrace_dsl import InvalidApp
from tailrace_engine.catalog import Catalog
from tailrace_engine.core.behaviour import Call, Suspended
from tailrace_engine.core.fold import Cursor
from tailrace_engine.nodes.start import InputError
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.following import follow
from tailrace_engine.running.patience import patient
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.starting import Request, Starter, request_key
from tailrace_engine.store.runs import Header, RequestKey
from tailrace_files import Owner
from tailrace_rpc.refusals import Refusal, invalid
from tailrace_settings.schema import Tools

_encode = msgspec.json.Encoder().encode


class Children:
    def __init__(
        self, limits: Tools, catalog: Catalog, runs: Runs, starter: Starter, commands: Commands, files: Attachments
    ) -> None:
        self._limits = limits
        self._catalog = catalog
        self._runs = runs
        self._starter = starter
        self._commands = commands
        self._files = files

    async def run(self, child: ChildApp, call: Call, position: str = "") -> InvokeToolResponse:
        """Raises Suspended. `position` tells an agent's calls apart. `child` is not read if its run has begun."""
        owner, key, response = Owner(*call.owner), _key(call, position), InvokeToolResponse()
        with _as_failure(response), self._stopped_with(call, key):
            header = await self._find(key) or await self._start(child, owner, key, await self._runs.find(call.run_id))
            async with self._in_time(header, response):
                await self._pass_on_answers(header, call)
                ending = await self._ending(header)
            if isinstance(ending, Form):
                raise Suspended(lambda token, now: replace(ending, token=token), (ending.token, header.id))
            await self._report(header, ending, owner, response)
        return response

    async def is_awaited(self, call: Call) -> bool:
        """Whether this attempt of a tool node has paused for a child."""
        return bool(call.diary.notes and await self._find(_key(call)))

    async def try_out(self, child: ChildApp, owner: Owner) -> InvokeToolResponse:
        response = InvokeToolResponse()
        with _as_failure(response):
            header = await self._start(child, owner, None, None)
            async with self._in_time(header, response):
                ending = await self._ending(header)
            if isinstance(ending, Form):
                raise invalid(f"The run {header.id} waits for the form {ending.token}.")
            await self._report(header, ending, owner, response)
        return response

    @patient
    async def _find(self, key: RequestKey) -> Header | None:
        if found := await self._runs.stores.runs.find_by_key(key.name):
            await self._runs.wake(found[0])  # Recovery may be waiting for its parent to get further.
        return found[0] if found else None

    @patient
    async def _start(self, child: ChildApp, owner: Owner, key: RequestKey | None, parent: Header | None) -> Header:
        version = await self._catalog.child(child)
        if parent:
            await self._check_depth(parent)
            version = version.under(await self._runs.version_of(parent))
        given: Values = msgspec.json.decode(child.inputs_json)
        inputs = await self._files.handed_over(given, owner, Owner(version.app_id, owner.user))
        query, parent_id = str(inputs.get("query") or ""), parent.id if parent else ""
        return await self._starter.start_stored(
            version, Request(owner.user, inputs, query=query, key=key, parent_id=parent_id)
        )

    async def _check_depth(self, caller: Header) -> None:
        for _ in range(self._limits.depth):
            if not caller.parent_id:
                return
            caller = await self._runs.find(caller.parent_id)
        raise invalid(f"Apps call apps more than {self._limits.depth} deep (tools.depth).")

    @asynccontextmanager
    async def _in_time(self, header: Header, response: InvokeToolResponse) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._limits.seconds):
                yield
        except TimeoutError:
            await self._commands.stop(header)
            if isinstance(ending := await self._ending(header), RunFinished):
                _count(ending, response)
            raise invalid(f"The app took more than {self._limits.seconds:g} s (tools.seconds).") from None

    @contextmanager
    def _stopped_with(self, call: Call, key: RequestKey) -> Iterator[None]:
        async def stop() -> None:
            with suppress(Refusal):
                (
                    await self._runs.turns.acquire(key.name)
                ).release()  # A child that is starting has this, until it is stored.
                if found := await self._runs.stores.runs.find_by_key(key.name):
                    await self._commands.stop(found[0])

        try:
            yield
        except asyncio.CancelledError:
            if call.stopped:
                self._runs.spawn(stop())
            raise

    @patient
    async def _pass_on_answers(self, header: Header, call: Call) -> None:
        owner, taker = Owner(*call.owner), header.owner
        for note in [note for note in call.diary.notes if note.digest == header.id]:
            token, answer = note.position, msgspec.json.decode(note.result_json)
            if await self._is_open(token):
                if answer["__action_id"]:
                    values = await self._files.handed_over(answer, owner, taker)
                    await self._commands.relay(header, token, answer["__action_id"], values)
                else:
                    await self._commands.expire(token, header.id)

    @patient
    async def _ending(self, header: Header) -> RunFinished | Form:
        replay = await self._runs.replay(header)
        async with aclosing(follow(self._runs, replay, Cursor(), through_pauses=True)) as pages:
            async for page in pages:
                if isinstance(last := page.events[-1], RunFinished):
                    return last
                for requested in last.forms if isinstance(last, RunPaused) else ():
                    if await self._is_open(requested.form.token):
                        return requested.form
        raise AssertionError("a run is followed to its end")

    async def _is_open(self, token: str) -> bool:
        record = await self._runs.stores.forms.find(token)
        return record is not None and record.state == "open"

    async def _report(self, header: Header, ending: RunFinished, owner: Owner, response: InvokeToolResponse) -> None:
        _count(ending, response)
        if ending.status in ("failed", "stopped"):
            raise invalid(f"The app's run {header.id} {ending.status}. {ending.error}".strip())
        outputs = await self._files.handed_over(ending.outputs, header.owner, owner)
        is_workflow = (await self._runs.version_of(header)).program.mode == "workflow"
        result = ToolResult(
            text=json.dumps(outputs, ensure_ascii=False) if is_workflow else outputs.get("answer", ""),
            json=_encode([outputs] if is_workflow else []),
            files_json=_encode([file for value in outputs.values() for file in files_in(value)]),
            variables_json=_encode(outputs),
        )
        response.result.CopyFrom(result)


def _key(call: Call, position: str = "") -> RequestKey:
    key = request_key(*call.owner, f"child {call.idempotency_key} {call.retries} {position}", None)
    assert key is not None
    return key


def _count(ending: RunFinished, response: InvokeToolResponse) -> None:
    if ending.usage.tokens:
        response.usage_json = _encode(ending.usage)


@contextmanager
def _as_failure(response: InvokeToolResponse) -> Iterator[None]:
    try:
        yield
    except (Refusal, InputError, InvalidApp) as error:
        response.failure.type, response.failure.message = "ToolInvokeError", str(error)
