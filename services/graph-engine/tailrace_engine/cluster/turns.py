"""Lines for turns, in the database.

A place lapses unless it is renewed. The first commit of the run that has it uses it up, or is refused if it has
lapsed. From then on the run's own row keeps the turn, through any takeover, until it pauses or ends.
"""

from __future__ import annotations

import asyncio
import contextvars
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, Double, cast, delete, exists, extract, func, insert, select, update

from tailrace_engine.running.turns import Place, Turns
from tailrace_engine.store.commits import Rows
from tailrace_engine.store.schema import IS_IN_TURN, places, runs
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal
from tailrace_store import Database

_LAPSE_SECONDS = 6
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.01, 0.2
# By the database's clock, since those of the engines may differ.
_NOW = cast(extract("epoch", func.clock_timestamp()), Double)
_EXPIRY = _NOW + _LAPSE_SECONDS


class SharedTurns(Turns):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._keepers: set[asyncio.Task[None]] = set()

    async def acquire(self, line: str, new: bool = False) -> Place:
        if new:
            return Place()
        place, pause = _SharedPlace(), _FIRST_LOOK_SECONDS
        self._keepers.add(keeper := asyncio.create_task(self._keep(place), context=contextvars.Context()))
        keeper.add_done_callback(self._keepers.discard)
        try:
            while ahead := await self._database.write(partial(_count_ahead, line, place.id), lock=line):
                await asyncio.sleep(pause * max(1, ahead / 4))  # A long line must not keep the database busy.
                pause = min(2 * pause, _LONGEST_LOOK_SECONDS)
        except BaseException:
            place.release()
            raise
        return place

    def reclaim(self, run_id: str) -> Place:
        self.forfeit(run_id)
        return Place()

    async def prune(self) -> None:
        await self._database.execute(delete(places).where(places.c.expires_at < _NOW - 3600))

    async def _keep(self, place: _SharedPlace) -> None:
        own = places.c.id == place.id
        while not place.over.is_set():
            with suppress(Refusal):
                try:
                    await asyncio.wait_for(place.over.wait(), _LAPSE_SECONDS / 3)
                except TimeoutError:
                    await self._database.execute(update(places).where(own).values(expires_at=_EXPIRY))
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


def _count_ahead(line: str, place_id: str, connection: Connection) -> int:
    """A place that is not in the line joins it."""
    in_line = places.c.line == line
    connection.execute(delete(places).where(in_line, places.c.expires_at < _NOW))
    waiting = connection.execute(select(places.c.id, places.c.number).where(in_line).order_by(places.c.number)).all()
    ahead = next((index for index, place in enumerate(waiting) if place.id == place_id), len(waiting))
    if ahead == len(waiting):
        number = waiting[-1].number + 1 if waiting else 0
        connection.execute(insert(places).values(id=place_id, line=line, number=number, expires_at=_EXPIRY))
    # After the line, since a commit turns a place into a running run at one stroke.
    return ahead or int(bool(connection.scalar(select(exists().where(IS_IN_TURN, runs.c.conversation_id == line)))))
