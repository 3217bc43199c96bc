"""One invocation of a strategy, on the caller's stream: what it did before is answered from the caller's record."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import msgspec
from opentelemetry.trace import SpanKind

from tailrace.agents.v1 import service_pb2 as pb
from tailrace.chat import Message, Reply
from tailrace.executions import Log, Values
from tailrace.strategies import StrategyError
from tailrace.strategies.backend import Perform
from tailrace.tools.v1.catalog_pb2 import ChildApp, InvokeToolResponse
from tailrace_agents.layers.model import Model
from tailrace_models.client import Listener
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context

# In place of a digest, in a step that is no call.
_FACT = "fact"
_GATHER_SECONDS = 0.005


class _ChildWaits(Exception):
    pass


class Session:
    def __init__(self, recorded: Sequence[pb.Step]) -> None:
        self.model: Model | None = None
        self.tool_names: Collection[str] = ()
        self.in_workspace = False
        self.ending: pb.Update | None = None
        self._recorded = {step.position: step for step in recorded if step.digest != _FACT}
        self._facts = {step.position: step.result_json for step in recorded if step.digest == _FACT}
        self._response = pb.RunAgentResponse()
        self._filled = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._sent = self._due = self._stored = self._in_flight = 0
        self._hold = False
        self._suspension: pb.Suspension | None = None
        self._changed = asyncio.Condition()
        self._children: dict[str, asyncio.Future[pb.ChildReply]] = {}

    def add(self, **fields: Any) -> None:
        self._response.updates.add(**fields)
        self._filled.set()

    def end(self, **fields: Any) -> None:
        if self.ending is None:
            self.ending = pb.Update(**fields)
            self._filled.set()

    async def send_to(self, stream: Context) -> None:
        """Until the strategy has ended. All that is added while one response is on its way goes in the next."""
        while await self._filled.wait() and self.ending is None:
            self._filled.clear()
            if self._timer:
                self._timer.cancel()
                self._timer = None
            response, self._response = self._response, pb.RunAgentResponse()
            await stream.write(response)

    def last_response(self) -> pb.RunAgentResponse:
        assert self.ending is not None
        self._response.updates.append(self.ending)
        return self._response

    async def hear(self, request: pb.RunAgentRequest) -> None:
        if request.HasField("child"):
            if not (waiter := self._children.pop(request.child.position)).done():
                waiter.set_result(request.child)
            return
        async with self._changed:
            self._stored, self._hold = request.stored.steps, request.stored.hold
            self._changed.notify_all()

    async def remember(self, name: str, find: Callable[[], Awaitable[bytes]]) -> bytes:
        """JSON that stays as the agent first found it. No call waits for it to be stored."""
        if name not in self._facts:
            self._keep(name, await find())
        return self._facts[name]

    def has_waited(self, key: str) -> bool:
        return key in self._facts

    async def run_app(self, position: str, key: str, app: ChildApp) -> InvokeToolResponse:
        """From inside a step, which is made again if the app has to wait for a person. `key` names the call."""
        self._children[position] = asyncio.get_running_loop().create_future()
        self.add(child=pb.ChildCall(position=position, app=app))
        if not (reply := await self._children[position]).HasField("response"):
            self._keep(key, b"true")
            raise _ChildWaits
        return reply.response

    async def step(self, position: str, request: object, perform: Perform) -> Any:
        digest = _digest(request)
        if (recorded := self._recall(position, digest)) is not None:
            return msgspec.json.decode(recorded)
        # A call starts only when all that may have led to it is stored.
        due = self._due
        async with self._changed:
            await self._changed.wait_for(lambda: self._stored >= due)
        if self._hold or self._suspension is not None:
            await self._suspend(pb.Suspension())
        try:
            return await self._perform(pb.Step(position=position, digest=digest), perform)
        except _ChildWaits:
            await self._suspend(pb.Suspension())

    async def ask(self, position: str, form: Values) -> Values:
        digest = _digest(form)
        if (recorded := self._recall(position, digest)) is None:
            await self._suspend(pb.Suspension(position=position, digest=digest, form_json=msgspec.json.encode(form)))
        return msgspec.json.decode(recorded, type=Values)

    async def chat(
        self,
        model: Values | None,
        messages: Sequence[Message],
        tools: Sequence[Values],
        stop: Sequence[str],
        listener: Listener,
    ) -> Reply:
        if self.model is None:
            raise StrategyError("The agent has no model. Give its strategy a model-selector parameter.")
        return await self.model.chat(model, messages, tools, stop, listener)

    def log(self, entry: Log) -> None:
        """Alone, it would cost the engine a commit. So it waits a moment for a step or some text to go with."""
        self._response.updates.add(log_json=msgspec.json.encode(entry))
        self._timer = self._timer or asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._filled.set)

    def span(self, entry: Log) -> AbstractContextManager[object]:
        if self._recorded:  # It is still catching up, and all this has had its span.
            return nullcontext()
        if entry.kind != "tool":
            return tracing.span(entry.label, SpanKind.INTERNAL)
        attributes, name = {"gen_ai.operation.name": "execute_tool"}, entry.label.removeprefix("CALL ")
        if name not in self.tool_names:  # A name that the model has made up stays out of telemetry.
            return tracing.span("CALL", SpanKind.INTERNAL, attributes)
        return tracing.span(entry.label, SpanKind.INTERNAL, attributes | {"gen_ai.tool.name": name})

    async def _perform(self, step: pb.Step, perform: Perform) -> Any:
        self._in_flight += 1
        try:
            result, usage = await perform()
            step.result_json, step.usage_json = (
                msgspec.json.encode(result),
                msgspec.json.encode(usage) if usage else b"",
            )
            step.failed = isinstance(result, dict) and isinstance(result.get("error"), str)
            step.in_workspace = self.in_workspace
            self.add(step=step)
            self._sent = self._due = self._sent + 1
        finally:
            self._in_flight -= 1
            self._end_if_idle()
        return msgspec.json.decode(step.result_json)  # The same as a later invocation will get.

    def _keep(self, name: str, fact: bytes) -> None:
        """It counts as failed, so that a retry keeps it only along with a later call that has rested on it."""
        self._facts[name] = fact
        self.add(step=pb.Step(position=name, digest=_FACT, result_json=fact, failed=True))
        self._sent += 1

    def _recall(self, position: str, digest: str) -> bytes | None:
        step = self._recorded.pop(position, None)
        if step is not None and step.digest != digest:
            message = (
                f"Resumed, the strategy made another call at position {position} than before. "
                "Either it is not deterministic, or it or its tools have changed."
            )
            self.end(failure=pb.Failure(type="NotDeterministic", message=message))
            raise StrategyError(message)
        return step.result_json if step else None

    async def _suspend(self, suspension: pb.Suspension) -> NoReturn:
        """Calls in flight end first, or they would be made a second time. No other starts."""
        if self._suspension is None:
            self._suspension = suspension
        self._end_if_idle()
        await asyncio.Future()
        raise AssertionError("the strategy is cancelled first")

    def _end_if_idle(self) -> None:
        if self._suspension is not None and not self._in_flight:
            self.end(suspension=self._suspension)


def _digest(request: object) -> str:
    return hashlib.sha256(msgspec.json.encode(request)).hexdigest()[:32]
