"""Runs and tokens through the gateway's SSE, against LangGraph behind FastAPI. Both are durable."""

import asyncio
import resource
import statistics
from contextlib import closing

from bench import apps, report, servers
from bench.load import Connection, Target, at_once, gives, measure, speaks

CLIENTS = (1, 16, 64)
PASSES, SECONDS = 2, 2
OUR_TOKENS = speaks(rb'"answer":"([^"]+)","from_variable')


async def runs():
    report.heading("Runs over SSE, durable", "Tailrace", "LangGraph", "Ratio")
    with servers.tailrace() as ours, servers.langgraph() as theirs:
        for nodes, goal in (3, 8), (20, 15):
            check = gives(events=2 * nodes)
            targets = ours.add(apps.chain(nodes), check), Target(theirs.port, f"/chain/{nodes}", "", check)
            passes = await _in_turns(targets, CLIENTS)
            rates = [max(result.runs_per_second for result in side) for side in passes]
            report.compare(f"{nodes} nodes, runs a second", *rates, goal, less_is_better=False)
            report.compare(f"{nodes} nodes, median ms", *(min(result.median_ms for result in side) for side in passes))


async def tokens():
    report.heading("Tokens over SSE, durable", "Tailrace", "LangGraph", "Ratio")
    with servers.model() as model, servers.tailrace(model) as ours, servers.langgraph(model) as theirs:
        targets = (
            ours.add(apps.talker(), OUR_TOKENS, "/v1/chat-messages"),
            Target(theirs.port, "/talk", "", speaks(rb'"token":"([^"]+)"')),
        )
        passes = await _in_turns(targets, [8], "200 0")
        rates = [200 * max(result.runs_per_second for result in side) for side in passes]
        report.compare("Tokens a second, 8 clients", *rates, 8, less_is_better=False)
        direct = Target(model, "/", "", speaks(rb'"content":"([^"]+)"'), lambda value: {"messages": [_said(value)]})
        base, *waits = [
            min(side) for side in zip(*[await _first_tokens(direct, *targets) for _ in range(3)], strict=True)
        ]
        report.compare("Added before the first token, ms", *(wait - base for wait in waits), 2)
        costs = [await _paced_cpu(server, target) for server, target in zip((ours, theirs), targets, strict=True)]
        report.compare("CPU for a token of 200 paced streams, µs", *costs, 4)


async def streams():
    report.heading("2,000 streams at once")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with servers.model() as model, servers.tailrace(model) as ours:
        target = ours.add(apps.talker(), OUR_TOKENS, "/v1/chat-messages")
        await measure(target, 1, 0.5, "5 0")
        idle = servers.resident_bytes(ours.pid)
        streaming = asyncio.create_task(at_once(target, 2000, "20 0.5", ramp_seconds=3))
        await asyncio.sleep(8)
        each = (servers.resident_bytes(ours.pid) - idle) / 2000
        await streaming
    report.figure("Memory of the suite at rest", idle / 1e6, "MB", "under 450")
    report.figure("Memory for each stream; all finished", each / 1e3, "KB", "under 100")


async def _in_turns(targets, client_counts, script=""):
    """The sides take turns, so that a noisy moment falls on both. Each keeps its best pass."""
    for target in targets:
        await measure(target, 4, 0.5, script)
    passes = [[await measure(one, clients, SECONDS, script) for one in targets] for clients in client_counts * PASSES]
    return list(zip(*passes, strict=True))


async def _first_tokens(*targets):
    medians = []
    for target in targets:
        with closing(connection := await Connection.to(target)):
            medians.append(1000 * statistics.median([await connection.run("2 0.005") for _ in range(60)]))
    return medians


async def _paced_cpu(server, target):
    before = servers.cpu_seconds(server.pid)
    await at_once(target, 200, "120 0.05", ramp_seconds=1)
    return (servers.cpu_seconds(server.pid) - before) / (200 * 120) * 1e6


def _said(text):
    return {"role": "user", "content": text}
