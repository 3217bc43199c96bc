"""What has a goal of its own, and no peer."""

import statistics
import subprocess
import sys
import time

from bench import apps, report, servers
from bench.load import gives, measure

CALLS = 100


async def tools():
    report.heading("A tool call, with its commit")
    with servers.tailrace() as ours:
        many, none = (ours.add(apps.tool_calls(count), gives(events=2 * count)) for count in (CALLS, 0))
        await measure(many, 1, 0.5)
        added = [(await measure(many, 1, 1)).median_ms - (await measure(none, 1, 0.3)).median_ms for _ in range(3)]
    report.figure("Added to a run, the tool's own time too", min(added) / CALLS, "ms", "under 1")


async def agent():
    report.heading("CPU for a two-round agent with one tool")
    with servers.model() as model, servers.tailrace(model) as ours:
        target = ours.add(apps.agent(), gives(b'Wednesday.","value":"%s"}', 18))
        await measure(target, 4, 1)
        for clients in 1, 16, 64:
            before = servers.cpu_seconds(ours.pid)
            runs = (await measure(target, clients, 3)).runs
            report.figure(f"{clients} at once", (servers.cpu_seconds(ours.pid) - before) / runs * 1000, "ms", "under 5")


async def command():
    report.heading("tailrace run")
    report.figure("A small app, from start to exit", statistics.median(_run_once() for _ in range(5)), "s", "under 1.5")


def _run_once():
    arguments = [sys.executable, "-m", "tailrace_cli", "run", "examples/order-desk.yml", "--query", "order"]
    began = time.perf_counter()
    assert b"Teapot" in subprocess.run(arguments, capture_output=True, check=True).stdout
    return time.perf_counter() - began
