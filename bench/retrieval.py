"""Hybrid search through `tailrace serve`, with an embedding endpoint that answers from a table."""

import asyncio
import itertools
import json
import os
import random
import statistics
import time
import zlib

import httpx

from bench import report, servers
from tests.support.web import Web

DIMENSIONS, WORDS, CHUNKS_IN_A_DOCUMENT = 384, 70, 1000


async def retrieval():
    await asyncio.to_thread(_measure, int(os.environ.get("CHUNKS", "50000")))


def _measure(chunks):
    report.heading(f"Hybrid search over {chunks:,} chunks of {DIMENSIONS} dimensions, by HTTP")
    chance = random.Random(0)
    vocabulary = [f"w{number}" for number in range(30_000)]
    by_rank = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    vectors = [json.dumps([chance.randint(-9, 9) for _ in range(DIMENSIONS)]) for _ in range(2000)]

    def text(words):
        return " ".join(chance.choices(vocabulary, cum_weights=by_rank, k=words))

    def embed(exchange):
        chosen = (vectors[zlib.crc32(one.encode()) % len(vectors)] for one in json.loads(exchange.body)["input"])
        data = ",".join(f'{{"index":{place},"embedding":{vector}}}' for place, vector in enumerate(chosen))
        exchange.reply(200, f'{{"data":[{data}]}}'.encode())

    with (
        Web(embed) as endpoint,
        servers.tailrace(endpoint.server_port, KNOWLEDGE__EMBEDDING_BATCH="500") as (port, pid),
        httpx.Client(headers={"Authorization": f"Bearer {servers.TOKEN}"}, timeout=120, trust_env=False) as http,
    ):
        url = f"http://127.0.0.1:{port}/v1/datasets"
        url += "/" + http.post(url, json={"name": "bench", "embedding_model": "bench/table"}).json()["id"]
        names = itertools.count()

        def add(sizes):
            rule = {"mode": "custom", "rules": {"segmentation": {"separator": "\n", "max_tokens": 1000}}}
            for size in sizes:
                document = {"name": str(next(names)), "text": "\n".join(text(WORDS) for _ in range(size))}
                http.post(f"{url}/document/create-by-text", json=document | {"process_rule": rule}).raise_for_status()
            while http.get(f"{url}/documents?status=queuing&status=indexing").json()["total"]:
                time.sleep(0.2)
            assert not http.get(f"{url}/documents?status=error").json()["total"]

        def search():
            began = time.perf_counter()
            assert len(http.post(f"{url}/retrieve", json={"query": text(8)}).json()["records"]) == 4
            return (time.perf_counter() - began) * 1000

        add([CHUNKS_IN_A_DOCUMENT] * (chunks // CHUNKS_IN_A_DOCUMENT))
        first, before = search(), servers.cpu_seconds(pid)
        samples = [search() for _ in range(200)]
        cpu = (servers.cpu_seconds(pid) - before) / len(samples) * 1000
        add([20])
        report.figure("Median", statistics.median(samples), "ms", "under 30")
        report.figure("95th percentile", statistics.quantiles(samples, n=20)[-1], "ms")
        report.figure("CPU across the services", cpu, "ms")
        report.figure("The first, which loads the base", first, "ms")
        report.figure("The first after adding a document", search(), "ms")
