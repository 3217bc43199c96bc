"""Usage, as the totals in Dify's objects."""

from __future__ import annotations

from typing import Any

from tailrace.measures import usage_of
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.usage import plain


def totals_of(message: pb.Usage) -> dict[str, Any]:
    usage = usage_of(message)
    return {"total_tokens": usage.tokens, "total_price": plain(usage.price), "currency": "USD"}
