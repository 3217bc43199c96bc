"""RelayService: many runs on one stream, with their events batched across runs."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator

from opentelemetry.trace import SpanKind

from tailrace.events import ReasoningChunk, RunFinished, RunPaused, TextChunk
from tailrace.relay.v1 import service_pb2 as pb
from tailrace.runs.v1.service_pb2 import StartRunResponse
from tailrace_engine.api.encoding import Encoder
from tailrace_engine.api.requests import check_request
from tailrace_engine.catalog import Catalog
from tailrace_engine.core.fold import Page
from tailrace_engine.running.live import LiveRun
from tailrace_engine.running.starting import Starter
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import Refusal, internal

log = logging.getLogger(__name__)

# With more than this unsent, a call that adds to it is told to follow its run on a stream of its own.
_BACKLOG_BYTES = 16 * 1024 * 1024
# A response costs more than many events do. So they wait until the last response is this old, unless someone is
# waiting for just that event: the first token of a text, a pause, or the end.
_GATHER_SECONDS = 0.005
_CHUNKS = frozenset({TextChunk, ReasoningChunk})


class RelayServicer:
    def __init__(self, catalog: Catalog, starter: Starter) -> None:
        self._catalog = catalog
        self._starter = starter

    async def Relay(self, requests: AsyncIterator[pb.RelayRequest], context: Context) -> None:
        outbox = _Outbox()
        tasks = {asyncio.create_task(outbox.send_to(context))}
        try:
            async for request in requests:
                for call in request.calls:
                    outbox.calls[call.id] = None
                    tasks.add(task := asyncio.create_task(self._start(call, outbox)))
                    task.add_done_callback(tasks.discard)
                for call_id in request.abandoned:
                    outbox.drop(call_id)
        finally:
            for task in tasks:  # The gateway asks again for a run that has not begun.
                task.cancel()
            for call_id in list(outbox.calls):
                outbox.drop(call_id)

    async def _start(self, call: pb.Call, outbox: _Outbox) -> None:
        def listen(run: LiveRun) -> None:
            if call.id in outbox.calls:
                outbox.calls[call.id] = _Subscription(call, run, outbox)

        try:
            with tracing.span("StartRun", SpanKind.SERVER, parent=call.trace):
                version = await self._catalog.authenticate(call.api_key, call.request.version_id)
                header = await self._starter.start(version, check_request(call.request, version, call.run_id), listen)
            if header.id != call.run_id:
                outbox.refer(call.id, header.id)
        except Refusal as refusal:
            outbox.refuse(call.id, refusal)
        except Exception:
            log.exception("A run could not be started")
            outbox.refuse(call.id, internal())


class _Outbox:
    """All that is added while one response is on its way goes in the next."""

    def __init__(self) -> None:
        self.calls: dict[int, _Subscription | None] = {}
        self.bytes = 0
        self._response = pb.RelayResponse()
        self._filled = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._sent_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, call_id: int, may_wait: bool = False) -> pb.Reply:
        if not may_wait:
            self._filled.set()
        elif self._timer is None:
            self._timer = self._loop.call_at(self._sent_at + _GATHER_SECONDS, self._filled.set)
        return self._response.replies.add(call_id=call_id)

    def refuse(self, call_id: int, refusal: Refusal) -> None:
        self.add(call_id).refusal = refusal.to_status().SerializeToString()
        self.drop(call_id)

    def refer(self, call_id: int, run_id: str) -> None:
        self.add(call_id).follow = run_id
        self.drop(call_id)

    def drop(self, call_id: int) -> None:
        if subscription := self.calls.pop(call_id, None):
            subscription.cancel()

    async def send_to(self, context: Context) -> None:
        while True:
            await self._filled.wait()
            self._filled.clear()
            if self._timer:
                self._timer.cancel()
            self._timer, self._sent_at = None, self._loop.time()
            response, self._response, self.bytes = self._response, pb.RelayResponse(), 0
            await context.write(response)


class _Subscription:
    def __init__(self, call: pb.Call, run: LiveRun, outbox: _Outbox) -> None:
        self._call_id, self._run_id = call.id, call.run_id
        self._encoder = Encoder(StartRunResponse, run.state.header, run.state.version.program, call.request.result_only)
        self._streams = self._encoder.echoes_inputs = not call.request.result_only
        self._feed = run.feed
        self._outbox = outbox
        self._is_speaking = False
        run.feed.listeners.append(self)

    def deliver(self, page: Page) -> None:
        outbox, last = self._outbox, type(page.events[-1])
        is_over = last is RunFinished or last is RunPaused
        has_text = self._streams and not _CHUNKS.isdisjoint(map(type, page.events))
        begins_text = has_text and not self._is_speaking
        may_wait, self._is_speaking = self._streams and not (is_over or begins_text), last in _CHUNKS
        for response in self._encoder.responses(page, join_chunks=has_text and len(page.events) > 1):
            if outbox.bytes > _BACKLOG_BYTES:
                return outbox.refer(self._call_id, self._run_id)
            outbox.add(self._call_id, may_wait).response = serialized = response.SerializeToString()
            outbox.bytes += len(serialized)
            if self._streams and len(serialized) > _BACKLOG_BYTES:  # The next would be encoded only to be dropped.
                return outbox.refer(self._call_id, self._run_id)
        if is_over:
            outbox.drop(self._call_id)
        return None

    def end(self, refusal: Refusal | None) -> None:
        if refusal:
            self._outbox.refuse(self._call_id, refusal)
        else:
            self._outbox.refer(self._call_id, self._run_id)

    def cancel(self) -> None:
        if self in self._feed.listeners:
            self._feed.listeners.remove(self)
