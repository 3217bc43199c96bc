"""The engine against its peers in one process. Every event is consumed, and every result is checked."""

import asyncio
import json
import statistics
import subprocess
import time
from pathlib import Path

from bench import apps, report, servers
from tailrace.admin.v1.service_pb2 import CreateAppRequest
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace.events import RunFinished
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace_cli.hosting import local_engine
from tailrace_engine.compiler import compile_app
from tailrace_engine.core.entries import Begun
from tailrace_engine.core.fold import Fold
from tailrace_engine.layers.stack import layer_stack
from tailrace_engine.running.runner import Identity, Runner
from tailrace_rpc.auth import bearer
from tailrace_rpc.ids import new_id
from tailrace_settings import Settings

SIZE, REPEATS = 1000, 15
MADE = {"chain": None, "iteration": list(range(SIZE)), "loop": SIZE}


class _NoStore:
    def __init__(self):
        self.result = asyncio.get_running_loop().create_future()

    def record(self, entries, page):
        for event in page.events:
            if isinstance(event, RunFinished):
                self.result.set_result(event.outputs)


async def alone():
    report.heading("The engine alone, ms for a run", "Tailrace", "Peer", "Ratio")
    layers = layer_stack(Settings(), None)
    for shape, made in MADE.items():
        source = getattr(apps, shape)(SIZE)
        program, theirs = compile_app(source, {}), _peers(shape, source)
        durable, peer = theirs.pop("LangGraph on SQLite"), min(theirs, key=theirs.get)
        bare = await _best(lambda: _without_a_store(program, layers), made)  # noqa: B023
        report.compare(f"{shape.title()} of {SIZE:,}, no store ({peer})", bare, theirs[peer], 15)
        report.compare(f"{shape.title()} of {SIZE:,}, journal (LangGraph)", await _journaled(source, made), durable, 15)
    samples = []
    for source in [apps.branches(200)] * REPEATS:
        began = time.perf_counter()
        assert (await _without_a_store(compile_app(source, {}), layers))["answer"] == "given"
        samples.append((time.perf_counter() - began) * 1000)
    report.figure("200 optional branches: read, compile and run", statistics.median(samples), "ms", "under 50")


async def _without_a_store(program, layers):
    home = _NoStore()
    runner = Runner(Identity(new_id(), "app", "bench", "user"), Fold(program.plan), home, layers, 2**26)
    runner.work(Begun(time.time(), {"value": "given"}, {}, program.variables_from({}), program.start.id))
    return await home.result


async def _journaled(source, made):
    """Hosted as by `tailrace run`, so the events also go through gRPC."""

    async def run():
        request = StartRunRequest(user="bench", inputs_json='{"value": "given"}')
        async for response in RunServiceStub(local.channel).StartRun(request, metadata=bearer(app.api_key)):
            *_, last = response.events
        return json.loads(last.run_finished.outputs_json)

    with servers.scratch() as folder:
        async with local_engine(Path(folder)) as local:
            admin = AdminServiceStub(local.channel)
            app = await admin.CreateApp(CreateAppRequest(source=source), metadata=local.as_admin)
            return await _best(run, made)


async def _best(run, made):
    samples = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        outputs = await run()
        samples.append((time.perf_counter() - began) * 1000)
        assert (outputs["value"], outputs.get("made")) == ("given", made), outputs
    return min(samples)


def _peers(shape, source):
    with servers.scratch() as folder:
        command = [servers.THEIR_PYTHON, servers.HERE / "peers/in_process.py", shape, str(SIZE), folder]
        return json.loads(subprocess.run(command, input=source, stdout=subprocess.PIPE, check=True).stdout)
