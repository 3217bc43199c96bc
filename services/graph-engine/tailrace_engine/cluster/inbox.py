"""Only a run's engine adds to its journal. Orders from the others wait for it in a table."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress

import msgspec
from sqlalchemy import delete, insert, select, update

from tailrace_engine.cluster.bus import Bus
from tailrace_engine.running.orders import Order
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.owners import NOBODY
from tailrace_engine.store.schema import IS_RUNNABLE, inbox, runs
from tailrace_rpc.ids import first_id_at, new_id
from tailrace_rpc.refusals import Refusal, unavailable
from tailrace_store import Database, Vault

# Long enough for another engine to take the run over.
_PATIENCE_SECONDS = 30
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.004, 0.25
_orders: msgspec.json.Decoder[Order] = msgspec.json.Decoder(Order)
_UNDECIDED = inbox.c.applied.is_(None)


class Inbox:
    def __init__(self, bus: Bus, database: Database, vault: Vault, engine_id: str) -> None:
        self.rung = asyncio.Event()
        self._bus = bus
        self._database = database
        self._vault = vault
        self._id = engine_id

    async def send(self, run_id: str, order: Order) -> bool | None:
        letter_id, command = new_id(), self._vault.pack(msgspec.json.encode(order), seal=True)
        await self._database.execute(insert(inbox).values(id=letter_id, run_id=run_id, command=command))
        owner = select(runs.c.owner).where(runs.c.id == run_id, IS_RUNNABLE).scalar_subquery()
        standing = select(inbox.c.applied, owner).where(inbox.c.id == letter_id)
        pause, give_up_at = _FIRST_LOOK_SECONDS, time.monotonic() + _PATIENCE_SECONDS
        try:
            while time.monotonic() < give_up_at:
                ((applied, engine_id),) = await self._database.read(standing)
                if applied is not None or engine_id in (None, NOBODY):
                    return bool(applied) if applied is not None else None
                self._bus.tell(self._bus.subject("inbox", engine_id))
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_LOOK_SECONDS)
        finally:
            await asyncio.shield(self._database.execute(delete(inbox).where(inbox.c.id == letter_id)))
        raise unavailable("The engine that has the run does not answer. Try again.")

    async def deliver(self, to: Runs) -> None:
        """Once the bell has rung, or a second has passed without."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.rung.wait(), 1)
        self.rung.clear()
        letters = select(inbox).join(runs, runs.c.id == inbox.c.run_id).where(_UNDECIDED, runs.c.owner == self._id)
        fresh = letters.where(inbox.c.id > first_id_at(time.time() - 2 * _PATIENCE_SECONDS)).order_by(inbox.c.id)
        obeyed = [self._obey(to, *letter[:3]) for letter in await self._database.read(fresh)]
        await asyncio.gather(*obeyed)

    async def prune(self) -> None:
        """What a sender left behind when it died."""
        await self._database.execute(delete(inbox).where(inbox.c.id < first_id_at(time.time() - 3600)))

    async def _obey(self, to: Runs, letter_id: str, run_id: str, command: bytes) -> None:
        if run := to.live.get(run_id):
            applied = run.obey(_orders.decode(self._vault.unpack(command)), letter_id)
            to.proceed(run)
            with suppress(Refusal):
                await run.settled()
                if not applied:
                    await self._database.execute(
                        update(inbox).where(inbox.c.id == letter_id, _UNDECIDED).values(applied=False)
                    )
