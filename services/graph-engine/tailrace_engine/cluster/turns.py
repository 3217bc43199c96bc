"""Lines for turns, in the database.

A place lapses unless it is renewed. The first commit of the run that has it uses it up, or is refused if it has
lapsed. From then on the run's own row keeps the turn, through any takeover, until it pauses or ends.
"""

from __future__ import annotations

import asyncio
import contextvars
import time
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, delete, exists, insert, select, update

from tailrace_engine.running.turns import Place, Turns
from tailrace_engine.store.commits import Rows
from tailrace_engine.store.schema import IS_IN_TURN, places, runs
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal
from tailrace_store import Database

_LAPSE_SECONDS = 6
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.01, 0.2


class SharedTurns(Turns):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._keepers: set[asyncio.Task[None]] = set()

    async def acquire(self, line: str, new: bool = False) -> Place:
        if new:
            return Place()
        place, pause = _SharedPlace(), _FIRST_LOOK_SECONDS
        self._keepers.add(keeper := asyncio.create_task(self._keep(place), context=contextvars.Context()))
        keeper.add_done_callback(self._keepers.discard)
        try:
            while not await self._database.write(partial(_is_first, line, place.id), lock=line):
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_LOOK_SECONDS)
        except BaseException:
            place.release()
            raise
        return place

    def of_running(self) -> Place:
        return Place()

    async def prune(self) -> None:
        await self._database.execute(delete(places).where(places.c.expires_at < time.time() - 3600))

    async def _keep(self, place: _SharedPlace) -> None:
        own = places.c.id == place.id
        while not place.over.is_set():
            with suppress(Refusal):
                try:
                    await asyncio.wait_for(place.over.wait(), _LAPSE_SECONDS / 3)
                except TimeoutError:
                    await self._database.execute(update(places).where(own).values(expires_at=_expiry()))
        if not place.used:
            with suppress(Refusal):
                await self._database.execute(delete(places).where(own))


class _SharedPlace(Place):
    def __init__(self) -> None:
        self.id, self.over, self.used = new_id(), asyncio.Event(), False
        super().__init__(self.over.set)

    def rows(self) -> Rows:
        if self.used:
            return {}
        self.used = True
        self.over.set()
        return {places: [{"id": self.id}]}


def _is_first(line: str, place_id: str, connection: Connection) -> bool:
    in_line = places.c.line == line
    connection.execute(delete(places).where(in_line, places.c.expires_at < time.time()))
    waiting = connection.execute(select(places.c.id, places.c.number).where(in_line).order_by(places.c.number)).all()
    if all(place.id != place_id for place in waiting):
        number = waiting[-1].number + 1 if waiting else 0
        connection.execute(insert(places).values(id=place_id, line=line, number=number, expires_at=_expiry()))
    if waiting and waiting[0].id != place_id:
        return False
    # After the line, since a commit turns a place into a running run at one stroke.
    return not connection.scalar(select(exists().where(IS_IN_TURN, runs.c.conversation_id == line)))


def _expiry() -> float:
    return time.time() + _LAPSE_SECONDS
