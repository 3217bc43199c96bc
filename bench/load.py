"""An HTTP client that checks every response. It is small, because it shares the cores with what it measures."""

import asyncio
import itertools
import json
import re
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from bench.model import tokens_for

_END = b"\r\n0\r\n\r\n"
_counter = itertools.count()


def run_body(value):
    return {"inputs": {"value": value}, "query": "go", "user": "bench", "response_mode": "streaming"}


def gives(outputs=b'{"value":"%s"}', events=0):
    """Each run must give its own input back in its last event, after at least so many."""
    return lambda response, value: (
        response.count(b"data: ") >= events and outputs % value.encode() in response.rpartition(b"data: ")[2]
    )


def speaks(pattern):
    """Each run must stream the model's tokens, one to an event, in order."""
    find = re.compile(pattern).findall
    return lambda response, value: b"|".join(find(response)).decode() == "|".join(tokens_for(value))


class Target(NamedTuple):
    port: int
    path: str
    key: str
    check: Callable[[bytes, str], bool]
    body: Callable[[str], dict] = run_body


class Result(NamedTuple):
    runs_per_second: float
    median_ms: float
    runs: int


async def measure(target, clients, seconds, script=""):
    """Each client starts its next run when the last has ended."""

    async def client():
        with closing(connection := await Connection.to(target)):
            while (now := time.perf_counter()) < began + seconds:
                await connection.run(script)
                latencies.append(time.perf_counter() - now)

    latencies, began = [], time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return Result(len(latencies) / (time.perf_counter() - began), statistics.median(latencies) * 1000, len(latencies))


async def at_once(target, streams, script, ramp_seconds):
    async def client(index):
        await asyncio.sleep(ramp_seconds * index / streams)
        with closing(connection := await Connection.to(target)):
            await connection.run(script)

    await asyncio.gather(*map(client, range(streams)))


class Connection:
    def __init__(self, target, reader, writer):
        self._target, self._reader, self._writer = target, reader, writer

    @classmethod
    async def to(cls, target):
        return cls(target, *await asyncio.open_connection("127.0.0.1", target.port, limit=2**24))

    async def run(self, script=""):
        """`script` says what the model does. With one, this gives the seconds to the first token."""
        target, name = self._target, f"r{next(_counter)}"
        value = f"{name} {script}".strip()
        body, began = json.dumps(target.body(value)), time.perf_counter()
        head = f"POST {target.path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {target.key}\r\n"
        self._writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        async with asyncio.timeout(120):
            response = await self._reader.readuntil(f"{name}.0 ".encode()) if script else b""
            first_token = time.perf_counter() - began
            response += await self._reader.readuntil(_END)
        if not target.check(response, value):
            raise AssertionError(f"A wrong result: {response[-600:]!r}")
        return first_token

    def close(self):
        self._writer.close()
