"""What a run costs on two gateways and three engines, with PostgreSQL and NATS, against one machine."""

import asyncio
import shutil
import signal
import time
from contextlib import ExitStack
from pathlib import Path

from bench import apps, report, servers
from bench.load import Connection, gives, measure
from bench.served import OUR_TOKENS
from tests.support.backends import Nats, Postgres
from tests.support.cluster import Cluster

CLIENTS, SECONDS = 64, 4


async def cluster():
    report.heading("CPU for a run, ms", "Cluster", "Alone", "Times")
    if not shutil.which("nats-server", path="/usr/sbin:/usr/bin:/usr/local/bin"):
        raise SystemExit("This part needs PostgreSQL and nats-server. Run .ci/install")
    with ExitStack() as stack:
        model, postgres, nats = map(stack.enter_context, (servers.model(), Postgres(), Nats()))
        environment = {
            "TAILRACE_ADMIN_TOKEN": servers.TOKEN,
            "TAILRACE_DATABASE_URL": postgres.new_database(),
            "TAILRACE_NATS_URL": nats.url,
            "TAILRACE_BUCKET": "s3://unused",
            "TAILRACE_MODEL_BASE_URL": f"http://127.0.0.1:{model}",
        }
        many = stack.enter_context(Cluster(Path(stack.enter_context(servers.scratch())), environment, doors=1))
        one = stack.enter_context(servers.tailrace(model))
        parts = {
            "engines": [engine.process.pid for engine in many.engines],
            "gateways": [gateway.process.pid for gateway in many.gateways],
            "PostgreSQL": [postgres.process.pid],
            "NATS": [nats.process.pid],
        }
        fronts = [servers.Server(gateway.port, 0) for gateway in many.gateways]
        for label, app, script, clients in (
            ("3 nodes", (apps.chain(3), gives(events=6)), "", CLIENTS),
            ("A reply of 20 tokens over 2 s", (apps.talker(), OUR_TOKENS, "/v1/chat-messages"), "20 0.1", 400),
        ):
            spent, alone = (
                await _cpu(fronts, app, script, clients, parts),
                await _cpu([one], app, script, clients, {"": [one.pid]}),
            )
            total, shares = sum(spent.values()), ", ".join(f"{name} {ms:.2f}" for name, ms in spent.items())
            print(f"  {label:44}{total:11.2f}{alone['']:11.2f}{total / alone['']:10.1f}x   under 3  ({shares})")
        for label, number in ("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP):
            report.figure(f"Takeover from an engine that is {label}", await _takeover(many, number), "s", "under 10")


async def _cpu(fronts, app, script, clients, parts):
    async def load(seconds):
        passes = [measure(target, clients // len(targets), seconds, script) for target in targets]
        return sum(result.runs for result in await asyncio.gather(*passes))

    targets = [front.add(*app) for front in fronts]
    await load(1)
    before = {name: servers.cpu_seconds(*pids) for name, pids in parts.items()}
    runs = await load(SECONDS)
    return {name: (servers.cpu_seconds(*pids) - before[name]) / runs * 1000 for name, pids in parts.items()}


async def _takeover(many, number):
    """From the blow until a run that has gone on for a while is at work on another engine."""
    door = servers.Server(many.doors[0].port, 0)
    connection = await Connection.to(door.add(apps.talker(), OUR_TOKENS, "/v1/chat-messages"))
    running, takeovers = asyncio.create_task(connection.run("600 0.1")), many.logs.count("Taking over")
    await asyncio.sleep(3)
    many.engines[0].send(number)
    began = time.perf_counter()
    while many.logs.count("Taking over") == takeovers:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    seconds = time.perf_counter() - began
    running.cancel()
    many.engines[0].kill()
    many.heal()
    await _stop_all(many)
    return seconds


async def _stop_all(many):
    gateway, headers = many.gateways[0], {"Authorization": f"Bearer {servers.TOKEN}"}
    for run in gateway.http.get("/admin/v1/runs?status=running", headers=headers).json()["runs"]:
        gateway.http.post(f"/admin/v1/runs/{run['id']}/stop", headers=headers)
