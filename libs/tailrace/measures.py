"""Statuses, usage and durations, from their messages."""

from __future__ import annotations

from decimal import Decimal

from google.protobuf.duration_pb2 import Duration

from tailrace.executions import Status
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.usage import Usage

STATUSES: dict[int, Status] = {
    pb.STATUS_SUCCEEDED: "succeeded",
    pb.STATUS_FAILED: "failed",
    pb.STATUS_PARTIAL_SUCCEEDED: "partial-succeeded",
    pb.STATUS_STOPPED: "stopped",
}


def usage_of(usage: pb.Usage) -> Usage:
    prices = Decimal(usage.prompt_price or 0), Decimal(usage.completion_price or 0)
    times = seconds_of(usage.latency), seconds_of(usage.time_to_first_token)
    return Usage(usage.prompt_tokens, usage.completion_tokens, *prices, *times)


def seconds_of(duration: Duration) -> float:
    return duration.seconds + duration.nanos // 1000 / 1e6
