"""The engine's end of agent-strategy."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from async_lru import alru_cache
from grpc.aio import AioRpcError, StreamStreamCall

from tailrace.agents.v1 import service_pb2 as pb
from tailrace.agents.v1.service_pb2_grpc import AgentServiceStub
from tailrace.executions import Log
from tailrace.strategies.manifest import Manifest
from tailrace.tools.v1.catalog_pb2 import ChildApp, InvokeToolResponse
from tailrace.usage import Usage
from tailrace_engine.core.behaviour import Call, Need, NodeError, Suspended
from tailrace_engine.core.entries import Note
from tailrace_engine.remote import Remote
from tailrace_rpc.channels import Peer

_logs = msgspec.json.Decoder(Log)
_usages = msgspec.json.Decoder(Usage)
_TRIES = 3

RunChild = Callable[[ChildApp, Call, str], Awaitable[InvokeToolResponse]]


class Installed(NamedTuple):
    manifests: list[Manifest]
    absent_layers: dict[str, str]


class Agents:
    def __init__(self, peer: Peer) -> None:
        self._remote = Remote(peer, "agent-strategy", "TAILRACE_AGENTS_ADDRESS", "AgentServiceError")
        self._stub = AgentServiceStub(peer.channel)
        self._installed = alru_cache(maxsize=1, ttl=2)(self._describe)

    async def manifests(self) -> list[Manifest]:
        """Raises AioRpcError."""
        return (await self._describe()).manifests

    async def manifest(self, strategy: Need) -> Manifest | None:
        """Raises AioRpcError."""
        provider, _, name = strategy.name.rpartition("/")
        for _ in range(2):
            if found := [one for one in (await self._installed()).manifests if one.answers_to(provider, name)]:
                return found[0]
            self._installed.cache_clear()  # Its plugin may have just been installed.
        return None

    async def fix_for(self, need: Need) -> str:
        """Empty if the need is met."""
        try:
            installed = await self._installed()
            if need.kind == "layer":
                return installed.absent_layers.get(need.name, "")
            if await self.manifest(need):
                return ""
        except AioRpcError as error:
            return self._remote.fix_for(error)
        provider = need.name.rpartition("/")[0]
        names = ", ".join(dict.fromkeys(manifest.identity.name for manifest in installed.manifests))
        if "/" not in provider:
            return f"Install its package, put it in agents.strategies_dir, or use one of these: {names}."
        return (
            f"Download the plugin {'/'.join(provider.split('/')[:2])} from Dify's marketplace, "
            f"and run `tailrace plugins install FILE`. Or use one of these: {names}."
        )

    async def run(self, start: pb.Start, call: Call, run_child: RunChild) -> tuple[str, pb.Update]:
        """The text, and the update that ended the call. Raises NodeError, and Suspended if an app of its waits."""
        try:
            for _ in range(_TRIES):
                text, last = await self._remote.peer.persist(
                    lambda metadata: _Exchange(self._stub.RunAgent(metadata=metadata), call, run_child).run(start)
                )
                if not last.failure.passing:
                    break
        except AioRpcError as error:
            raise self._remote.failed(error) from None
        return text, last

    async def _describe(self) -> Installed:
        response = await self._remote.peer.call(self._stub.Describe, pb.DescribeRequest())
        manifests = [msgspec.json.decode(manifest, type=Manifest) for manifest in response.manifests_json]
        return Installed(manifests, dict(response.absent_layers))


class _Exchange:
    """One call of RunAgent."""

    def __init__(
        self, stream: StreamStreamCall[pb.RunAgentRequest, pb.RunAgentResponse], call: Call, run_child: RunChild
    ) -> None:
        self._stream = stream
        self._call = call
        self._run_child = run_child
        self._speech = _Speech(call)
        self._steps = 0
        self._writing = asyncio.Lock()
        self._children: list[asyncio.Task[None]] = []
        self._waits: Suspended | None = None
        self._fault: Exception | None = None

    async def run(self, start: pb.Start) -> tuple[str, pb.Update]:
        request = pb.RunAgentRequest(start=start)
        for note in self._call.diary.notes:
            request.start.recorded.add(
                position=note.position, digest=note.digest, result_json=note.result_json.encode()
            )
        try:
            await self._write(request)
            last = await self._listen()
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if self._fault and task and not task.cancelling():  # It was only the stream that was cancelled.
                raise self._fault from None
            raise
        finally:
            self._stream.cancel()
            for child in self._children:
                child.cancel()
        if self._waits and last.HasField("suspension"):
            raise self._waits
        return "".join(self._speech.texts), last

    async def _listen(self) -> pb.Update:
        async for response in self._stream:
            known = self._steps
            for update in response.updates:
                match update.WhichOneof("kind"):
                    case "text":
                        self._speech.add(update.text)
                    case "log_json":
                        self._call.log(_logs.decode(update.log_json))
                    case "step":
                        self._call.note(_note(update.step))
                        self._steps += 1
                    case "child":
                        self._children.append(asyncio.create_task(self._answer(update.child)))
                    case _:
                        return update
            if self._steps > known:
                stored = pb.Stored(steps=self._steps, hold=not await self._call.settled())
                await self._write(pb.RunAgentRequest(stored=stored))
        raise NodeError("AgentServiceError", "agent-strategy ended the call without a result.")

    async def _answer(self, asked: pb.ChildCall) -> None:
        reply = pb.ChildReply(position=asked.position)
        try:
            reply.response.CopyFrom(await self._run_child(asked.app, self._call, asked.position))
        except Suspended as waits:
            self._waits = self._waits or waits
        except Exception as fault:  # The agent would wait for the reply for ever.
            self._fault = fault
            self._stream.cancel()
        await self._write(pb.RunAgentRequest(child=reply))

    async def _write(self, request: pb.RunAgentRequest) -> None:
        async with self._writing:
            with suppress(asyncio.InvalidStateError, AioRpcError):  # The call is over, and reading it tells how.
                await self._stream.write(request)


class _Speech:
    """An agent that starts afresh says everything again. Only what is new is streamed.

    If it says something else, no more is, and the answer gate replaces the text when the node finishes.
    """

    def __init__(self, call: Call) -> None:
        self.texts: list[str] = []
        self._call = call
        self._said = "".join(call.diary.said)
        self._position = 0
        self._diverged = False

    def add(self, text: str) -> None:
        self.texts.append(text)
        repeated = self._said[self._position : self._position + len(text)]
        self._position += len(text)
        self._diverged = self._diverged or not text.startswith(repeated)
        if not self._diverged and len(text) > len(repeated):
            self._call.stream([text[len(repeated) :]])


def _note(step: pb.Step) -> Note:
    usage = _usages.decode(step.usage_json) if step.usage_json else None
    return Note(step.position, step.digest, step.result_json.decode(), usage, step.failed, step.in_workspace)
