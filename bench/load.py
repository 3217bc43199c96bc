"""A closed-loop HTTP client. It is small, because it shares the cores with what it measures."""

import asyncio
import itertools
import json
import statistics
import time
from typing import NamedTuple

_END = b"\r\n0\r\n\r\n"
_counter = itertools.count()


class Target(NamedTuple):
    port: int
    path: str
    key: str
    events: int
    """At least this many in every response."""
    outputs: bytes = b'{"value":"%s"}'
    """What it must end with, given its input."""


class Result(NamedTuple):
    runs_per_second: float
    median_ms: float
    runs: int


async def measure(target, clients, seconds):
    latencies, began = [], time.perf_counter()
    await asyncio.gather(*(_client(target, began + seconds, latencies) for _ in range(clients)))
    return Result(len(latencies) / (time.perf_counter() - began), statistics.median(latencies) * 1000, len(latencies))


async def _client(target, deadline, latencies):
    reader, writer = await asyncio.open_connection("127.0.0.1", target.port, limit=2**24)
    head = f"POST {target.path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {target.key}\r\n"
    while (began := time.perf_counter()) < deadline:
        value = f"<{next(_counter)}>"
        body = json.dumps({"inputs": {"value": value}, "user": "bench", "response_mode": "streaming"})
        writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        async with asyncio.timeout(30):
            response = await reader.readuntil(_END)
        latencies.append(time.perf_counter() - began)
        # Each run must give its own input back, in its last event.
        last_event = response.rpartition(b"data: ")[2]
        if response.count(b"data: ") < target.events or target.outputs % value.encode() not in last_event:
            raise AssertionError(f"A wrong result: {response[-600:]!r}")
    writer.close()
