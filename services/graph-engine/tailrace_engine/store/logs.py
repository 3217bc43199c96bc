"""An app's log: its runs, found and summed up without their journals."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, func, or_, select, update

from tailrace_engine.store.end_users import end_user_id
from tailrace_engine.store.runs import Header
from tailrace_engine.store.schema import LACKS_SUMMARY, messages, runs
from tailrace_rpc.ids import first_id_at
from tailrace_store import Database, Vault

_AT_ONCE = 5000
_HEADER = [runs.c[name] for name in Header._fields]


class Filter(NamedTuple):
    statuses: list[str]
    user: str
    keyword: str
    after: float | None
    before: float | None


class Summary(NamedTuple):
    failures: int
    error: str
    started_by: str
    """The kind of trigger, if it was one."""
    words: str
    """What a keyword is looked for in."""


class Line(NamedTuple):
    header: Header
    status: str
    finished_at: float | None
    steps: int
    tokens: int
    failures: int
    started_by: str
    error: str


class LogStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def columns(self, header: Header, summary: Summary, seal: bool) -> dict[str, Any]:
        """Of a run's row."""
        words = _searchable(summary.words)
        return {
            "end_user_id": end_user_id(header.app_id, header.end_user),
            "failures": summary.failures,
            "error": self._vault.pack(msgspec.json.encode(summary.error), seal) if summary.error else None,
            "started_by": summary.started_by,
            "words": None if seal else words,
            "sealed_words": self._vault.pack(words.encode(), True) if seal else None,
        }

    async def page(self, app_id: str, wanted: Filter, skip: int, most: int) -> tuple[list[Line], int]:
        """Newest first, and how many there are in all."""
        conditions = _conditions(app_id, wanted)
        if wanted.keyword:
            run_ids: list[str] = []
            total = 0
            async for found in self._search(conditions, _searchable(wanted.keyword)):
                run_ids += found[max(0, skip - total) : max(0, skip + most - total)]
                total += len(found)
        else:
            newest = select(runs.c.id).where(*conditions).order_by(runs.c.id.desc()).offset(skip).limit(most)
            run_ids = [row.id for row in await self._database.read(newest)]
            ((total,),) = await self._database.read(select(func.count()).select_from(runs).where(*conditions))
        return await self._lines(run_ids), total

    async def lacking_summary(self, after: str) -> list[Header]:
        """Some runs of an earlier format. One that has crashed the engine may do so again if it is read."""
        query = select(*_HEADER).where(LACKS_SUMMARY, runs.c.id > after, runs.c.crashes == 0)
        return [Header(*row) for row in await self._database.read(query.order_by(runs.c.id).limit(100))]

    async def fill_in(self, summaries: list[tuple[str, dict[str, Any], bytes | None]]) -> None:
        """Each is a run's id, its columns, and the details of its message. A run that has gone on has newer ones."""

        def fill_in(connection: Connection) -> None:
            for run_id, columns, details in summaries:
                connection.execute(update(runs).where(runs.c.id == run_id, LACKS_SUMMARY).values(columns))
                connection.execute(update(messages).filter_by(run_id=run_id, details=None).values(details=details))

        await self._database.write(fill_in)

    async def _search(self, conditions: list[ColumnElement[bool]], keyword: str) -> AsyncIterator[list[str]]:
        """The ids of the runs that match, newest first. The database cannot look into sealed words."""
        matches = or_(runs.c.id == keyword, runs.c.words.contains(keyword, autoescape=True))
        query = select(*runs.c["id", "sealed_words"]).where(*conditions, matches | runs.c.sealed_words.is_not(None))
        rest = query = query.order_by(runs.c.id.desc()).limit(_AT_ONCE)
        needle, unpack = keyword.encode(), self._vault.unpack
        while rows := await self._database.read(rest):
            yield [id for id, sealed in rows if sealed is None or id == keyword or needle in unpack(sealed)]
            rest = query.where(runs.c.id < rows[-1].id)

    async def _lines(self, run_ids: list[str]) -> list[Line]:
        query = select(*_HEADER, *runs.c[Line._fields[1:]]).where(runs.c.id.in_(run_ids)).order_by(runs.c.id.desc())
        return [
            Line(
                Header(*row[: len(_HEADER)]),
                row.status,
                row.finished_at,
                row.steps,
                row.tokens,
                row.failures or 0,
                row.started_by or "",
                msgspec.json.decode(self._vault.unpack(row.error)) if row.error else "",
            )
            for row in await self._database.read(query)
        ]


def _conditions(app_id: str, wanted: Filter) -> list[ColumnElement[bool]]:
    conditions = [runs.c.app_id == app_id]
    if wanted.user:
        conditions.append(runs.c.end_user_id == end_user_id(app_id, wanted.user))
    if wanted.statuses:
        conditions.append(runs.c.status.in_(wanted.statuses))
    if wanted.after is not None:
        conditions.append(runs.c.id >= first_id_at(wanted.after))
    if wanted.before is not None:
        conditions.append(runs.c.id < first_id_at(wanted.before))
    return conditions


def _searchable(text: str) -> str:
    """PostgreSQL keeps no U+0000."""
    return text.casefold().replace("\0", " ")
