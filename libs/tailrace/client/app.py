"""An app, on a server or in this process."""

from __future__ import annotations

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from tailrace.client import files
from tailrace.client.decoding import form_of
from tailrace.client.portal import Method
from tailrace.client.run import RUNS, Run
from tailrace.client.transport import Transport
from tailrace.client.values import File, Form, Result
from tailrace.forms.v1 import service_pb2 as forms_pb
from tailrace.runs.v1 import service_pb2 as pb

_FORMS = "/tailrace.forms.v1.FormService"

Inputs = Mapping[str, Any]


class _Turn(TypedDict, total=False):
    files: Sequence[Path | File | Mapping[str, str]]
    """Those that go with the message."""
    version_id: str
    idempotency_key: str
    """Makes the start safe to repeat from another process too."""


class _Options(_Turn, total=False):
    query: str
    conversation_id: str


class App:
    """Made by `connect` or `load`. Each method that waits has a twin for async code: `await app.run.aio(...)`."""

    def __init__(self, transport: Transport, user: str, close: Callable[[], Awaitable[None]]) -> None:
        self.user = user
        self._transport = transport
        self._close = close

    def for_user(self, user: str) -> App:
        """The same app over the same connections, as another end user sees it."""
        return App(self._transport, user, self._close)

    @Method
    async def run(self, inputs: Inputs | None = None, **options: Unpack[_Options]) -> Result:
        """Starts a run, and waits until it has ended or is paused. Raises RunFailed."""
        return await (await self.start.aio(inputs, **options)).result.aio()

    @Method
    async def start(self, inputs: Inputs | None = None, **options: Unpack[_Options]) -> Run:
        """Returns when the run is stored. A `Path` among the inputs is uploaded."""
        if unknown := options.keys() - _Options.__optional_keys__:
            raise TypeError(f"There is no option {min(unknown)}. The app's own inputs go in one dict.")
        request = pb.StartRunRequest(
            user=self.user,
            inputs_json=await self._json(inputs or {}),
            files_json=await self._json(options.get("files", [])),
            query=options.get("query", ""),
            conversation_id=options.get("conversation_id", ""),
            version_id=options.get("version_id", ""),
            idempotency_key=options.get("idempotency_key") or str(uuid.uuid4()),
            result_only=True,
        )
        return Run(self._transport, (await self._transport.call(f"{RUNS}/StartRun", request, pb.StartRunResponse)).run)

    @Method
    async def follow(self, run_id: str, after: str = "0") -> Run:
        """A run that was started earlier, with its events from the beginning, or after the one of this id."""
        request = pb.FollowRunRequest(run_id=run_id, user=self.user, after=after, result_only=True)
        first = await self._transport.call(f"{RUNS}/FollowRun", request, pb.FollowRunResponse)
        return Run(self._transport, first.run, first.after)

    def conversation(self, inputs: Inputs | None = None, *, id: str = "") -> Conversation:
        """A new one, or with an id, an earlier one."""
        return Conversation(self, inputs, id)

    @Method
    async def form(self, token: str) -> Form:
        request = forms_pb.GetFormRequest(token=token)
        return form_of((await self._transport.call(f"{_FORMS}/GetForm", request, forms_pb.GetFormResponse)).form)

    @Method
    async def submit(self, form: Form | str, action: str, fields: Inputs | None = None) -> None:
        """Answers a form, or the one of this token. Its run goes on."""
        request = forms_pb.SubmitFormRequest(
            token=form if isinstance(form, str) else form.token,
            user=self.user,
            action=action,
            inputs_json=await self._json(fields or {}),
        )
        await self._transport.call(f"{_FORMS}/SubmitForm", request, forms_pb.SubmitFormResponse)

    @Method
    async def upload(self, content: Path | str | bytes, name: str = "") -> File:
        """Stores the file at a path, or bytes under a name, for any number of runs."""
        if not isinstance(content, bytes):
            content = Path(content)
            name = name or content.name
        elif not name:
            raise ValueError("Bytes need a name, whose extension says what kind of file they are.")
        return await files.upload(self._transport, content, name, self.user)

    @Method
    async def download(self, file: File | str) -> bytes:
        return await files.download(self._transport, file if isinstance(file, str) else file.id, self.user)

    @Method
    async def close(self) -> None:
        """Runs on a server go on. Those in this process are interrupted."""
        await self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close.aio()

    async def _json(self, value: Any) -> str:
        return json.dumps(await files.named(self._transport, value, self.user), ensure_ascii=False, allow_nan=False)


class Conversation:
    """The turns of a chat. Its `id` is set by the first."""

    def __init__(self, app: App, inputs: Inputs | None, id: str) -> None:
        self.id = id
        self._app = app
        self._inputs = inputs
        self._starting = asyncio.Lock()

    @Method
    async def send(self, query: str, **options: Unpack[_Turn]) -> Result:
        """As `App.run`."""
        return await (await self.start.aio(query, **options)).result.aio()

    @Method
    async def start(self, query: str, **options: Unpack[_Turn]) -> Run:
        """As `App.start`."""
        async with self._starting:  # Or two first turns would each begin a conversation.
            self._inputs = await files.named(self._app._transport, self._inputs, self._app.user)
            run = await self._app.start.aio(self._inputs, query=query, conversation_id=self.id, **options)
            self.id = run.conversation_id
        return run
