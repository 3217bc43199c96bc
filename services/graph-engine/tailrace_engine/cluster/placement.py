"""Takes runs from the queue while there is room, and leaves each with its engine if that still has it."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress

import msgspec
from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from tailrace_engine.cluster.bus import Bus
from tailrace_engine.cluster.queue import ACK_SECONDS, Queue
from tailrace_engine.running.admission import Admission
from tailrace_engine.running.recovery import Recovery
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.owners import NOBODY, OwnerStore
from tailrace_engine.store.runs import Unfinished
from tailrace_rpc.refusals import Refusal

log = logging.getLogger(__name__)

_AT_ONCE = 100
_ANSWER_SECONDS = 1.5
# After NATS comes back, the other engines get this long to find it again, or they would be taken for dead.
_REJOIN_SECONDS = 2
# A frozen engine loses no run sooner than this.
_SURE_SECONDS = ACK_SECONDS


class Placement:
    def __init__(
        self, bus: Bus, queue: Queue, owners: OwnerStore, runs: Runs, admission: Admission, drain_seconds: float
    ) -> None:
        self._bus = bus
        self._queue = queue
        self._owners = owners
        self._runs = runs
        self._admission = admission
        self._recovery = Recovery(runs, admission)
        self._drain_seconds = drain_seconds
        self._arriving: set[str] = set()
        self._checked, self._checked_at = asyncio.Event(), time.monotonic()

    async def pull(self) -> None:
        await asyncio.sleep(max(0, self._bus.reconnected_at + _REJOIN_SECONDS - time.monotonic()))
        if (room := self._admission.room - len(self._arriving)) <= 0:
            self._runs.parted.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._runs.parted.wait(), 0.1)
            return
        if not (messages := await self._queue.fetch(min(room, _AT_ONCE))):
            return
        by_owner: dict[str, list[Unfinished]] = defaultdict(list)
        runnable = {run.header.id: run for run in await self._runs.stores.runs.unfinished(list(messages))}
        for run_id, message in messages.items():
            if run_id not in runnable:
                self._bus.tell(message.reply, Msg.Ack.Ack)
            elif self._has(run_id):
                self._queue.held[run_id] = message.reply
            else:
                by_owner[runnable[run_id].owner].append(runnable[run_id])
                self._arriving.add(run_id)
        for owner, found in by_owner.items():
            self._runs.spawn(self._place(owner, found, messages))

    def hold(self, offer: Msg) -> None:
        """Another engine got the messages of runs that it takes to be here."""
        offered = msgspec.json.decode(offer.data, type=dict[str, str])
        kept = {run_id: answer for run_id, answer in offered.items() if self._has(run_id)}
        self._queue.held |= kept
        self._bus.tell(offer.reply, msgspec.json.encode(list(kept)))

    async def let_go(self) -> None:
        """Drop what was taken over while this engine was frozen or cut off. The journal would refuse it anyway."""
        held, began = self._queue.held, time.monotonic()
        for run_id in [run_id for run_id in held if not self._has(run_id)]:
            del held[run_id]
        working = {run_id: run for run_id, run in self._runs.live.items() if run.working and run.stored}
        try:
            for run_id in working.keys() - await self._owners.kept(working) if working else ():
                if working[run_id].working:  # One that has paused since may go on anywhere.
                    working[run_id].fenced()
        except Refusal:
            began = time.monotonic()  # Calls cannot wait for ever for the database.
        self._checked_at = began
        self._checked.set()
        self._checked.clear()

    async def await_check(self) -> None:
        """After a silence that may have cost this engine its runs, until it has let those go."""
        while time.monotonic() - self._checked_at > _SURE_SECONDS and not self._runs.closed:
            await self._checked.wait()

    def _has(self, run_id: str) -> bool:
        return run_id in self._runs.live or (run_id in self._arriving and run_id in self._queue.held)

    async def _place(self, owner: str, found: list[Unfinished], messages: dict[str, Msg]) -> None:
        offered = {run.header.id: messages[run.header.id] for run in found}
        taken: set[str] = set()
        try:
            orphans = offered.keys() if owner == NOBODY else await self._orphans(owner, offered)
            taken = await self._owners.take(orphans, owner) if orphans else taken
        except (Refusal, OSError) as error:  # Their messages come again.
            log.debug("Runs cannot be placed: %s", error)
        finally:
            self._arriving -= offered.keys() - taken
        if taken and owner != NOBODY:
            log.info("Taking over %d runs from the engine %s", len(taken), owner)
        for run in found:
            if run.header.id in taken:
                self._queue.held[run.header.id] = offered[run.header.id].reply
                self._runs.spawn(self._take_over(run))

    async def _orphans(self, owner: str, offered: dict[str, Msg]) -> set[str]:
        """Those that their owner does not keep. Silence counts only against one that has let a message lapse."""
        answers = msgspec.json.encode({run_id: message.reply for run_id, message in offered.items()})
        try:
            reply = await self._bus.client.request(self._bus.subject("hold", owner), answers, _ANSWER_SECONDS)
        except NoRespondersError:
            return set(offered)
        except TimeoutError:
            lapsed = {run_id for run_id, message in offered.items() if message.metadata.num_delivered > 1}
            return lapsed if self._bus.client.is_connected else set()
        return offered.keys() - msgspec.json.decode(reply.data, type=set[str])

    async def _take_over(self, run: Unfinished) -> None:
        try:
            with suppress(Refusal):
                await self._recovery.take_over(run, self._drain_seconds)
        finally:
            self._arriving.discard(run.header.id)
