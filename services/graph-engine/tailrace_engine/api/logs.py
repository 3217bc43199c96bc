"""LogService: the runs of an app."""

from __future__ import annotations

import time

from tailrace.runs.v1 import logs_pb2 as pb
from tailrace_engine.api.encoding import fill_run, set_time, shown_status
from tailrace_engine.api.requests import check_page, check_status
from tailrace_engine.catalog import Catalog
from tailrace_engine.store.logs import Filter, Line, LogStore
from tailrace_rpc.auth import Context, token_of


class LogServicer:
    def __init__(self, catalog: Catalog, store: LogStore) -> None:
        self._catalog = catalog
        self._store = store

    async def ListLogs(self, request: pb.ListLogsRequest, context: Context) -> pb.ListLogsResponse:
        version = await self._catalog.authenticate(token_of(context))
        wanted = Filter(
            check_status(request.status),
            request.user,
            request.keyword.strip(),
            request.after_time.ToMilliseconds() / 1000 if request.HasField("after_time") else None,
            request.before_time.ToMilliseconds() / 1000 if request.HasField("before_time") else None,
        )
        lines, total = await self._store.page(version.app_id, wanted, *check_page(request.page, request.limit))
        return pb.ListLogsResponse(logs=[_log(line, version.program.mode) for line in lines], total=total)


def _log(line: Line, mode: str) -> pb.Log:
    log = pb.Log(
        status=shown_status(line.status),
        error=line.error,
        steps=line.steps,
        failures=line.failures,
        tokens=line.tokens,
        trigger=line.started_by,
    )
    fill_run(line.header, mode, log.run)
    set_time(log.elapsed, max(0, (line.finished_at or time.time()) - line.header.created_at))
    if line.finished_at:
        set_time(log.finish_time, line.finished_at)
    return log
