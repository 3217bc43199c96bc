"""The engine's end of agent-strategy."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import NamedTuple

import msgspec
from async_lru import alru_cache
from grpc.aio import AioRpcError, StreamStreamCall

from tailrace.agents.v1 import service_pb2 as pb
from tailrace.agents.v1.service_pb2_grpc import AgentServiceStub
from tailrace.executions import Log
from tailrace.strategies.manifest import Manifest
from tailrace.usage import Usage
from tailrace_engine.core.behaviour import Call, Need, NodeError
from tailrace_engine.core.entries import Note
from tailrace_engine.remote import Remote
from tailrace_rpc.auth import Metadata
from tailrace_rpc.channels import Peer

_logs = msgspec.json.Decoder(Log)
_usages = msgspec.json.Decoder(Usage)


class Installed(NamedTuple):
    manifests: list[Manifest]
    absent_layers: dict[str, str]


class Agents:
    def __init__(self, peer: Peer) -> None:
        self._remote = Remote(peer, "agent-strategy", "TAILRACE_AGENTS_ADDRESS", "AgentServiceError")
        self._stub = AgentServiceStub(peer.channel)
        self._installed = alru_cache(maxsize=1, ttl=10)(self._describe)

    async def manifest(self, strategy: Need) -> Manifest | None:
        """Raises AioRpcError."""
        provider, _, name = strategy.name.rpartition("/")
        return next((one for one in (await self._installed()).manifests if one.answers_to(provider, name)), None)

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
        names = ", ".join(manifest.identity.name for manifest in installed.manifests)
        return f"Install its package, put it in agents.strategies_dir, or use one of these: {names}."

    async def run(self, start: pb.Start, call: Call) -> tuple[str, pb.Update]:
        """The text, and the update that ended the call. Raises NodeError."""
        try:
            return await self._remote.peer.persist(lambda metadata: self._converse(start, call, metadata))
        except AioRpcError as error:
            raise self._remote.failed(error) from None

    async def _converse(self, start: pb.Start, call: Call, metadata: Metadata) -> tuple[str, pb.Update]:
        request, speech, steps = pb.RunAgentRequest(start=start), _Speech(call), 0
        for note in call.diary.notes:
            request.start.recorded.add(
                position=note.position, digest=note.digest, result_json=note.result_json.encode()
            )
        stream = self._stub.RunAgent(metadata=metadata)
        try:
            await _write(stream, request)
            async for response in stream:
                known = steps
                for update in response.updates:
                    match update.WhichOneof("kind"):
                        case "text":
                            speech.add(update.text)
                        case "log_json":
                            call.log(_logs.decode(update.log_json))
                        case "step":
                            call.note(_note(update.step))
                            steps += 1
                        case _:
                            return "".join(speech.texts), update
                if steps > known:
                    await _write(
                        stream, pb.RunAgentRequest(stored=pb.Stored(steps=steps, hold=not await call.settled()))
                    )
        finally:
            stream.cancel()
        raise NodeError("AgentServiceError", "agent-strategy ended the call without a result.")

    async def _describe(self) -> Installed:
        response = await self._remote.peer.call(self._stub.Describe, pb.DescribeRequest())
        manifests = [msgspec.json.decode(manifest, type=Manifest) for manifest in response.manifests_json]
        return Installed(manifests, dict(response.absent_layers))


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


async def _write(
    stream: StreamStreamCall[pb.RunAgentRequest, pb.RunAgentResponse], request: pb.RunAgentRequest
) -> None:
    with suppress(asyncio.InvalidStateError, AioRpcError):  # The call is over, and reading it tells how.
        await stream.write(request)


def _note(step: pb.Step) -> Note:
    usage = _usages.decode(step.usage_json) if step.usage_json else None
    return Note(step.position, step.digest, step.result_json.decode(), usage, step.failed)
