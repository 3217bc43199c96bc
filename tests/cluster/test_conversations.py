"""A turn runs on the first engine, and its conversation is changed through the second."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.apps import answer, chat, llm, start, variable
from tests.support.front import Front
from tests.support.server import Events, until

TALKER = chat(start(), llm("Hi"), answer("{{#llm.text#}}"), conversation_variables=[variable("n", "number", 1)])


def test_another_engine_sets_a_variable_after_the_turn_and_deletes_during_one(cluster, model):
    here, release, never = cluster.doors[0].add(TALKER), threading.Event(), threading.Event()
    there = Front(cluster.doors[1].reach(here))
    model.script(["one", release], ["two", never])
    with here.stream(query="go") as events, ThreadPoolExecutor() as pool:
        conversation = until(events, "message")[0]["conversation_id"]
        path = f"/conversations/{conversation}/variables"
        write = pool.submit(there.ok, "PUT", f"{path}/{there.list(path, 'id')[0]}", value=2)
        with pytest.raises(TimeoutError):
            write.result(0.2)
        release.set()
    assert there.list(path, "value") == ["2"]

    with here.stream(query="go", conversation_id=conversation) as events:
        until(events, "message")
        there.ok("DELETE", f"/conversations/{conversation}")
        assert Events(events).result["status"] == "stopped"
    never.set()
    assert there.list("/conversations") == there.list("/workflows/logs") == []
