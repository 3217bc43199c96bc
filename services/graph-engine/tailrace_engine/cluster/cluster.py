"""Puts an engine's part in a cluster together."""

from __future__ import annotations

import asyncio
import hmac
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from nats.aio.msg import Msg

from tailrace_engine import metrics
from tailrace_engine.cluster.bus import FAILURES, Bus
from tailrace_engine.cluster.inbox import Inbox
from tailrace_engine.cluster.placement import Placement
from tailrace_engine.cluster.queue import ACK_SECONDS, Queue
from tailrace_engine.cluster.turns import SharedTurns
from tailrace_engine.running.admission import Admission
from tailrace_engine.running.orders import Order
from tailrace_engine.running.others import Others
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.owners import NOBODY, OwnerStore
from tailrace_engine.store.runs import Header
from tailrace_engine.store.stores import Stores
from tailrace_rpc.channels import Peer
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings

log = logging.getLogger(__name__)

_SHARED = ("database_url", "encryption_key", "service_token", "admin_token")
# A follower looks at the journal this often, even if it has heard nothing.
_LOOK_SECONDS = 2


class Cluster(Others):
    exist = True

    def __init__(self, settings: Settings, stores: Stores, engine_id: str) -> None:
        if missing := [f"TAILRACE_{name.upper()}" for name in _SHARED if not getattr(settings, name)]:
            raise StartError(f"With TAILRACE_NATS_URL, set these too, alike on every replica: {', '.join(missing)}.")
        if not (settings.bucket or settings.shared_files):
            raise StartError(
                "Each replica would see only its own files. Set TAILRACE_BUCKET, or if all of them share "
                f"{settings.data_dir / 'files'}, set TAILRACE_SHARED_FILES=true."
            )
        super().__init__()
        self.bus = Bus(
            "tailrace-" + hmac.digest(settings.secret("encryption_key").encode(), b"bus", "sha256").hex()[:12]
        )
        self.turns: SharedTurns = SharedTurns(stores.database)
        self._id = engine_id
        self._settings = settings
        self._runs = stores.runs
        self._queued = 0
        metrics.QUEUED.follow(("cluster",), lambda: self._queued)
        self._owners = OwnerStore(stores.database, engine_id)
        self._queue = Queue(self.bus, self._owners)
        self._inbox = Inbox(self.bus, stores.database, stores.vault, engine_id)

    @asynccontextmanager
    async def joined(self, runs: Runs, admission: Admission, peers: Sequence[Peer]) -> AsyncIterator[None]:
        bus, queue, url = self.bus, self._queue, self._settings.nats_url
        assert url is not None
        placement = Placement(bus, queue, self._owners, runs, admission, self._settings.drain_seconds)
        for peer in peers:
            peer.before_attempt = placement.await_check
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(bus.connected(url.get_secret_value()))
            try:
                await queue.declare()
            except FAILURES as error:
                raise StartError(f"NATS has no JetStream for this account. Start it with -js. ({error})") from None
            listeners: dict[str, Callable[[Msg], object]] = {
                bus.subject("hold", self._id): placement.hold,
                bus.subject("inbox", self._id): lambda message: self._inbox.rung.set(),
                bus.subject("watch"): partial(_watch, runs),
                bus.subject("news", "*", "*"): self._hear_news,
            }
            for subject, hear in listeners.items():
                await stack.enter_async_context(bus.hearing(subject, hear))
            bus.on_reconnect += [partial(listener, None) for listener in self.listeners.values()]
            for chore, pause in (
                (placement.pull, 0),
                (partial(self._inbox.deliver, runs), 0),
                (self._sweep, 0.5),
                (self._keep_holding, ACK_SECONDS / 4),
                (placement.let_go, ACK_SECONDS / 2),
                (self._count_queued, 10),
                (self._inbox.prune, 3600),
                (self.turns.prune, 3600),
            ):
                runs.spawn(_repeat(chore, pause))
            log.info("This is the engine %s of a cluster", self._id)
            yield

    async def claim(self, run_id: str) -> bool:
        return bool(await self._owners.take([run_id]))

    async def send(self, header: Header, order: Order) -> bool | None:
        return await self._inbox.send(header.id, order)

    async def hand_over(self, run_ids: Sequence[str]) -> None:
        if run_ids:
            await self._owners.give_up(run_ids)
            await self._queue.publish([run_id for run_id in run_ids if not self._queue.put_back(run_id)])

    def tell(self, topic: str, news: bytes) -> None:
        self.bus.tell(self.bus.subject("news", topic, self._id), news)

    async def told(self) -> None:
        await self.bus.flush()

    def announce(self, run_id: str) -> None:
        self.bus.tell(self.bus.subject("run", run_id))

    def rested(self, run_id: str) -> None:
        self._queue.finish(run_id)

    @asynccontextmanager
    async def watching(self, run_id: str, wake: Callable[[], None]) -> AsyncIterator[None]:
        async def ask() -> None:
            self.bus.tell(self.bus.subject("watch"), run_id.encode())
            wake()

        async with self.bus.hearing(self.bus.subject("run", run_id), lambda message: wake()):
            asking = asyncio.create_task(_repeat(ask, _LOOK_SECONDS))
            try:
                yield
            finally:
                asking.cancel()

    def _hear_news(self, message: Msg) -> None:
        *_, topic, sender = message.subject.split(".")
        if sender != self._id and topic in self.listeners:
            self.listeners[topic](message.data)

    async def _count_queued(self) -> None:
        self._queued = await self._runs.count_unfinished(owner=NOBODY)

    async def _keep_holding(self) -> None:
        self._queue.keep_holding()

    async def _sweep(self) -> None:
        if self.bus.client.is_connected:
            try:
                await self._queue.sweep()
            except FAILURES:  # NATS has restarted, and forgotten the queue.
                await self._queue.declare()


def _watch(runs: Runs, message: Msg) -> None:
    if run := runs.live.get(message.data.decode()):
        run.watch()


async def _repeat(chore: Callable[[], Awaitable[None]], pause: float) -> None:
    while True:
        try:
            await chore()
        except (Refusal, *FAILURES) as error:  # Whichever server is away has been reported.
            log.debug("A chore has to wait: %r", error)
            await asyncio.sleep(0.2)
        except Exception:
            log.exception("A chore failed")
            await asyncio.sleep(1)
        await asyncio.sleep(pause)
