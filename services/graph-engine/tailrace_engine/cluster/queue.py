"""The JetStream work queue, with one message for each run that has work to do.

The engine that has a run holds its message, and keeps saying so. If it stops, the message goes to another engine.
The queue lives in memory: the database is the truth, and the sweep fills in whatever is missing.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from nats.aio.msg import Msg
from nats.js import api
from nats.js.client import JetStreamContext
from nats.js.errors import APIError

from tailrace_engine.cluster.bus import Bus
from tailrace_engine.store.owners import OwnerStore

ACK_SECONDS = 4
# Most runs are over sooner, and never cost a message.
_YOUNG_SECONDS = 1
_CONSUMER = "engines"
_PUBLISHED_AT_ONCE = 256


class Queue:
    """Its coroutines raise the bus's failures."""

    def __init__(self, bus: Bus, owners: OwnerStore) -> None:
        self.held: dict[str, str] = {}
        """By run, the subject that answers for its message. Any engine that is told it can hold the message."""
        self._bus = bus
        self._owners = owners
        self._stream = bus.client.jetstream(timeout=2)
        self._subscription: JetStreamContext.PullSubscription | None = None
        bus.on_reconnect.append(self.held.clear)  # The server may have forgotten them, and reuse their numbers.

    async def declare(self) -> None:
        bus = self._bus
        stream = api.StreamConfig(
            name=bus.name,
            subjects=[bus.subject("queue", "*")],
            retention=api.RetentionPolicy.WORK_QUEUE,
            storage=api.StorageType.MEMORY,
            num_replicas=3 if len(bus.client.servers) >= 3 else 1,
            max_msgs_per_subject=1,
            discard=api.DiscardPolicy.NEW,
            discard_new_per_subject=True,
            duplicate_window=10,
        )
        try:
            await self._stream.stream_info(bus.name)
        except APIError:
            await self._stream.add_stream(stream)
        consumer = api.ConsumerConfig(durable_name=_CONSUMER, ack_wait=ACK_SECONDS, max_ack_pending=-1)
        await self._stream.add_consumer(bus.name, consumer)
        self._subscription = self._subscription or await self._stream.pull_subscribe_bind(_CONSUMER, bus.name)

    async def fetch(self, most: int) -> dict[str, Msg]:
        """By run."""
        assert self._subscription is not None
        with suppress(TimeoutError):
            return {_run_of(message.subject): message for message in await self._subscription.fetch(most, timeout=1)}
        return {}

    async def publish(self, run_ids: Iterable[str]) -> None:
        """One that the queue has already is left as it is. Those that NATS misses are left to the sweep."""
        subjects = [self._bus.subject("queue", run_id) for run_id in run_ids]
        for start in range(0, len(subjects), _PUBLISHED_AT_ONCE):
            some = subjects[start : start + _PUBLISHED_AT_ONCE] if self._bus.client.is_connected else []
            await asyncio.gather(*map(self._stream.publish, some), return_exceptions=True)

    async def sweep(self) -> None:
        """Of all the engines that call this in one second, the first does it."""
        second = f"sweep-{int(time.time())}"
        mark = await self._stream.publish(self._bus.subject("queue", second), headers={api.Header.MSG_ID: second})
        if not mark.duplicate and (runnable := await self._owners.runnable(time.time() - _YOUNG_SECONDS)):
            queued = await self._stream.stream_info(self._bus.name, self._bus.subject("queue", "*"))
            await self.publish(set(runnable) - set(map(_run_of, queued.state.subjects or ())))

    def keep_holding(self) -> None:
        for answer in self.held.values():
            self._bus.tell(answer, Msg.Ack.Progress)

    def finish(self, run_id: str) -> None:
        if answer := self.held.pop(run_id, None):
            self._bus.tell(answer, Msg.Ack.Ack)

    def put_back(self, run_id: str) -> bool:
        if answer := self.held.pop(run_id, None):
            self._bus.tell(answer, Msg.Ack.Nak)
        return answer is not None


def _run_of(subject: str) -> str:
    return subject.rpartition(".")[2]
