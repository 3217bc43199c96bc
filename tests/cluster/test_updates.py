import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.apps import answer, assigner, chat, code, http, llm, start, variable
from tests.support.cluster import Cluster
from tests.support.server import COMMAND, eventually
from tests.support.web import Web

CLIENTS = 8


@pytest.mark.timeout(600)
def test_a_rolling_update_breaks_no_run_and_refuses_none(tmp_path, backends, model):
    """Clients never ask again. Two share each conversation, so that some turns wait in line."""
    effects, answers, over = Counter(), [], threading.Event()

    def respond(exchange):
        effects[exchange.headers["Idempotency-Key"]] += 1
        time.sleep(0.1)
        exchange.reply(200, b"ok", content_type="text/plain")

    def client(conversation_id):
        while not over.is_set():
            events = balanced[0].run(query="next", conversation_id=conversation_id)
            answers.append((conversation_id, events.outputs["answer"]))

    def replace(replica):
        replica.send(signal.SIGTERM)
        assert replica.process.wait(60) == 0
        replica.kill()
        replica.start().await_ready()
        before = len(answers)
        eventually(lambda: len(answers) > before + CLIENTS or any(one.done() for one in clients), 120)

    cluster = Cluster(tmp_path, backends(), engines=2)
    for replica in cluster.replicas:
        replica.command = [*COMMAND, "serve"]  # A supervised one outwaits the engine.
    with Web(respond) as web, cluster, ThreadPoolExecutor(CLIENTS) as pool:
        nodes = start(), http(web.url), code("return {'n': 1}", n="number"), llm("x")
        counting = assigner(("conversation.n", "+=", 1)), answer("{{#conversation.n#}}")
        first = cluster.gateways[0].add(chat(*nodes, *counting, conversation_variables=[variable("n", "number", 0)]))
        balanced = [first, cluster.gateways[1].reach(first)]
        conversations = [first.post(query="first").json()["conversation_id"] for _ in range(CLIENTS // 2)]
        clients = [pool.submit(client, one) for one in conversations * 2]
        try:
            for replica in *cluster.below, *cluster.engines:
                replace(replica)
            for gateway in cluster.gateways:
                balanced.reverse()  # As a load balancer would, before the gateway is told to stop.
                time.sleep(0.1)
                replace(gateway)
        finally:
            over.set()
        for one in clients:
            one.result()
        assert "Traceback" not in cluster.logs
    for conversation_id in conversations:
        counts = sorted(int(count) for said_in, count in answers if said_in == conversation_id)
        assert counts == list(range(2, len(counts) + 2))
    assert list(effects.values()) == [1] * (len(answers) + len(conversations))
