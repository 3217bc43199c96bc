import json
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import pytest

from tests.support.apps import app, end, http, llm, start
from tests.support.server import Events, eventually
from tests.support.web import Web

RUNS, CLIENTS = 1000, 24


def troubles(cluster, postgres, nats):
    def signal_two(number):
        for engine in cluster.engines[:2]:
            engine.send(number)

    def freeze_two():
        signal_two(signal.SIGSTOP)
        time.sleep(9)
        signal_two(signal.SIGCONT)

    def restart(server, meanwhile=lambda: None):
        server.stop()
        meanwhile()
        time.sleep(1)
        server.start()

    kill_two = partial(signal_two, signal.SIGKILL)
    return kill_two, freeze_two, partial(restart, nats), partial(restart, postgres), partial(restart, nats, kill_two)


@pytest.mark.timeout(600)
def test_every_acknowledged_run_finishes_once(cluster, postgres, nats, model):
    effects, acknowledged, streamed = defaultdict(list), {}, {}
    allowed = threading.Semaphore(0)

    def respond(exchange):
        effects[exchange.path[1:]].append(exchange.headers["Idempotency-Key"])
        time.sleep(0.3)
        exchange.reply(200, exchange.path.encode(), content_type="text/plain")

    def client(number):
        """It asks again, with the same key, until its run is acknowledged."""
        allowed.acquire()
        request = {"inputs": {"n": str(number)}, "headers": {"Idempotency-Key": str(number)}}
        while number not in acknowledged:
            with suppress(AssertionError, httpx.TransportError), apps[number % 2].stream(**request) as events:
                first = next(events)
                acknowledged[number] = first["task_id"]
                streamed[number] = Events([first, *events])
            time.sleep(0.1)

    def under_load(runs, trouble):
        """The trouble begins with some of these runs in flight."""
        before = len(acknowledged)
        allowed.release(runs)
        eventually(lambda: len(acknowledged) >= before + CLIENTS, 120)
        trouble()
        eventually(lambda: len(acknowledged) >= before + runs, 180)
        cluster.heal()

    with Web(respond) as web, ThreadPoolExecutor(CLIENTS) as threads:
        nodes = (
            start(n="text-input"),
            http(web.url + "/{{#start.n#}}"),
            llm("said {{#http.body#}}"),
            end(text="llm.text"),
        )
        first = cluster.gateways[0].add(app(*nodes))
        apps = first, cluster.gateways[1].reach(first)
        clients = threads.map(client, range(RUNS))
        try:
            for trouble in troubles(cluster, postgres, nats):
                under_load(RUNS // 5, trouble)
        finally:
            allowed.release(RUNS)
            cluster.heal()
        list(clients)

    stored = cluster.gateways[0].admin("GET", "/runs", params={"app_id": first.id, "limit": 1000}).json()["runs"]
    older = cluster.gateways[0].admin("GET", "/runs", params={"app_id": first.id, "before": stored[-1]["id"]})
    assert (sorted(run["id"] for run in stored), older.json()["runs"]) == (sorted(acknowledged.values()), [])
    assert Counter(run["status"] for run in stored) == {"succeeded": RUNS}
    for number, events in streamed.items():
        assert events.outputs == {"text": f"said /{number}"}, json.dumps(events[-1])
        assert (events.names.count("workflow_finished"), events.names.count("node_finished")) == (1, 4)
        assert len(set(effects[str(number)])) == 1  # The call in flight at a crash is made again, under its key.
    assert len(streamed) == RUNS
    assert "Taking over" in cluster.logs
