"""Runs and imports, through each interface."""

from functools import partial

from bench import servers
from bench.wide import jobs, timing
from bench.wide.stage import INTERFACES
from tailrace.admin.v1.service_pb2 import CreateAppRequest
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace_rpc.auth import bearer

FEATURES = (
    (jobs.code, 10_000, "Code, on {:,} words"),
    (jobs.jinja, 1000, "A template, of {:,} rows"),
    (jobs.http, 100, "HTTP, a reply of {} KB"),
    (jobs.model, 500, "A model, {} tokens"),
    (jobs.tools, 10, "Tools, {} calls"),
    (jobs.agents, 2, "Agents, {} of two rounds"),
    (jobs.iteration, 1000, "An iteration, of {:,} items"),
    (jobs.retrieval, 1000, "Retrieval, from {:,} passages"),
    (jobs.document, 10_000, "A file, uploaded and read, of {:,} rows"),
    (jobs.variable, 4, "A variable, of {} MB"),
)
NODES = 100


def runs(stage):
    timing.heading("A run")
    for make, size, label in FEATURES:
        both = make(stage, size), make(stage, 10 * size)
        for job in both:  # The first run of an app compiles it, and the first search of a base loads it.
            stage.by_blocking(job)
        for name, run in INTERFACES.items():
            costs = (timing.cost(partial(run, stage, job), job.result) for job in both)
            timing.row(f"{label.format(size)}: {name}", *costs)


def imports(stage):
    timing.heading(f"Importing an app of {NODES} nodes")
    timing.rows(*(_imports(stage, jobs.large_app(nodes)) for nodes in (NODES, 10 * NODES)))


def _imports(stage, source):
    create = partial(AdminServiceStub(stage.channel).CreateApp, metadata=bearer(servers.TOKEN))
    path = stage.write("large.yml", source)
    return {
        "HTTP": timing.cost(lambda: stage.call("POST", "/admin/v1/apps", content=source)["problems"], []),
        "gRPC": timing.cost(lambda: len(create(CreateAppRequest(source=source)).problems), 0),
        "CLI, tailrace check": timing.cost(lambda: b"error" in stage.command("check", path), False),
    }
