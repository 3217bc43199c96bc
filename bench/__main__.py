import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time

import uvloop

from bench import engine, servers
from bench.load import measure
from bench.model import scripted_model

SIZES = (3, 20)
CLIENTS = (1, 16, 64)
PASSES = 2
SECONDS = 2


def engine_alone():
    print("\nEngine CPU for a trivial node, without the journal")
    for label, encoded in ("events as objects", False), ("events encoded for gRPC", True):
        print(f"  {label:28}{uvloop.run(engine.microseconds_for_a_node(encoded)):7.1f} µs")


async def best_of(targets):
    """The peers take turns, so that a noisy moment falls on both. Each keeps its best pass."""
    results = {name: [] for name in targets}
    for target in targets.values():
        await measure(target, 4, 0.5)
    for clients in CLIENTS * PASSES:
        for name, target in targets.items():
            results[name].append(await measure(target, clients, SECONDS))
    return {
        name: (max(result.runs_per_second for result in passes), min(result.median_ms for result in passes))
        for name, passes in results.items()
    }


def served():
    print(f"\n{'Served over SSE, durable':30}{'Tailrace':>10}{'LangGraph':>11}{'Ratio':>8}")
    # Beside the checkout, since /tmp may be memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=servers.HERE / ".peers") as folder,
        servers.tailrace(folder, SIZES) as ours,
        servers.langgraph(folder, SIZES) as theirs,
    ):
        for nodes in SIZES:
            best = uvloop.run(best_of({"ours": ours[nodes], "theirs": theirs[nodes]}))
            (our_rate, our_ms), (their_rate, their_ms) = best["ours"], best["theirs"]
            print(
                f"  {f'{nodes} nodes, runs a second':28}{our_rate:10.0f}{their_rate:11.0f}{our_rate / their_rate:7.1f}x"
            )
            print(f"  {f'{nodes} nodes, median ms':28}{our_ms:10.1f}{their_ms:11.1f}{their_ms / our_ms:7.1f}x")


async def agent_cpu(folder):
    model_port = servers.free_port()
    with servers.agents(folder, model_port) as (target, supervisor):
        async with scripted_model(model_port):
            await measure(target, 4, 1)
            for clients in CLIENTS:
                before = servers.cpu_seconds(supervisor)
                result = await measure(target, clients, 2 * SECONDS)
                spent = {
                    name: (seconds - before[name]) / result.runs * 1000
                    for name, seconds in servers.cpu_seconds(supervisor).items()
                }
                shares = ", ".join(f"{name} {ms:.1f}" for name, ms in spent.items() if ms >= 0.05)
                print(f"  {f'{clients} at once':28}{sum(spent.values()):7.1f} ms  ({shares})")


def agent():
    print("\nCPU across the services for a two-round agent with one tool, durable")
    with tempfile.TemporaryDirectory(dir=servers.HERE / ".peers") as folder:
        uvloop.run(agent_cpu(folder))


def command():
    arguments = [sys.executable, "-m", "tailrace_cli", "run", "examples/order-desk.yml", "--query", "order"]
    samples = []
    for _ in range(5):
        began = time.perf_counter()
        assert b"Teapot" in subprocess.run(arguments, capture_output=True, check=True).stdout
        samples.append(time.perf_counter() - began)
    print(f"\n{'tailrace run, a small app':30}{statistics.median(samples):7.2f} s")


PARTS = {part.__name__: part for part in (engine_alone, served, agent, command)}

print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}")
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
