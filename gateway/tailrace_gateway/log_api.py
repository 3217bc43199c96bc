"""/v1/workflows/logs: the runs of an app."""

from __future__ import annotations

import re
from datetime import datetime

from google.protobuf.timestamp_pb2 import Timestamp
from grpc.aio import Channel
from msgspec import Struct

from tailrace.measures import seconds_of
from tailrace.runs.v1 import logs_pb2 as pb
from tailrace.runs.v1.logs_pb2_grpc import LogServiceStub
from tailrace_gateway.records import Json
from tailrace_gateway.typed_route import Limit, Page, PageNumber, typed_route
from tailrace_rpc.auth import Metadata
from tailrace_rpc.refusals import invalid


class _Filters(Struct):
    page: PageNumber = 1
    limit: Limit = 20
    keyword: str = ""
    status: str = ""
    created_at__after: str = ""
    created_at__before: str = ""
    created_by_end_user_session_id: str = ""
    created_by_account: str = ""


class LoggedRun(Struct, kw_only=True):
    id: str
    version: str
    status: str
    triggered_from: str
    error: str | None
    elapsed_time: float
    total_tokens: int
    total_steps: int
    exceptions_count: int
    created_at: int
    finished_at: int | None


class Log(Struct, kw_only=True):
    id: str
    workflow_run: LoggedRun
    details: None = None
    created_from: str = "service-api"
    created_by_role: str = "end_user"
    created_by_account: None = None
    created_by_end_user: Json
    created_at: int


class LogPage(Page[Log]):
    page: int
    total: int


class LogApi:
    def __init__(self, channel: Channel, request_bytes: int) -> None:
        self._stub = LogServiceStub(channel)
        self.routes = [typed_route(request_bytes, "GET", "/workflows/logs", self.logs)]

    async def logs(self, asked: _Filters, metadata: Metadata) -> LogPage:
        """Lists the app's runs, newest first."""
        if asked.created_by_account:
            raise invalid("There is no such account: every run is an end user's.")
        wanted = pb.ListLogsRequest(
            page=asked.page,
            limit=asked.limit,
            status=asked.status,
            user=asked.created_by_end_user_session_id,
            keyword=asked.keyword,
            after_time=_time("created_at__after", asked.created_at__after),
            before_time=_time("created_at__before", asked.created_at__before),
        )
        found = await self._stub.ListLogs(wanted, metadata=metadata)
        has_more = asked.page * asked.limit < found.total
        return LogPage(asked.limit, has_more, list(map(_log, found.logs)), asked.page, found.total)


def _time(name: str, text: str) -> Timestamp | None:
    """UTC, unless it says otherwise."""
    if not text:
        return None
    time = Timestamp()
    try:
        # The + of a zone arrives as a space, unless the caller has escaped it.
        time.FromDatetime(datetime.fromisoformat(re.sub(r"(:[\d.]+) (?=\d)", r"\1+", text)))
    except (ValueError, OverflowError):
        raise invalid(f"{name} must be a time in ISO 8601, such as 2031-04-02T09:30:00Z.") from None
    return time


def _log(log: pb.Log) -> Log:
    run, created_at = log.run, log.run.create_time.seconds
    logged = LoggedRun(
        id=run.id,
        version=run.version_id,
        status=log.status,
        triggered_from=log.trigger or "app-run",
        error=log.error or None,
        elapsed_time=seconds_of(log.elapsed),
        total_tokens=log.tokens,
        total_steps=log.steps,
        exceptions_count=log.failures,
        created_at=created_at,
        finished_at=log.finish_time.seconds or None,
    )
    user = {"id": run.end_user_id, "type": "service-api", "is_anonymous": False, "session_id": run.user}
    return Log(id=run.id, workflow_run=logged, created_by_end_user=user, created_at=created_at)
