"""Engines that thaw, and a database that is slow or fails at the worst moment."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from tests.support.apps import (
    answer,
    app,
    assigner,
    chat,
    condition,
    end,
    form,
    http,
    if_else,
    llm,
    start,
    tool_node,
    variable,
)
from tests.support.front import Front
from tests.support.server import USER, eventually, until
from tests.support.web import Web

LATER = {"Prefer": "respond-async"}


@pytest.fixture
def sql(cluster, postgres):
    return partial(postgres.sql, cluster.environment["TAILRACE_DATABASE_URL"])


@contextmanager
def at_each_commit(sql, statement):
    sql(f"""
        CREATE SEQUENCE times;
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER meddle AFTER INSERT ON journal INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION meddle()
    """)
    try:
        yield
    finally:
        sql("DROP FUNCTION meddle CASCADE; DROP SEQUENCE times")


def engine_of(cluster, sql, run_id):
    owner = sql(f"SELECT owner FROM runs WHERE id = '{run_id}'")
    return next(engine for engine in cluster.engines if f"This is the engine {owner}" in engine.log.read_text())


def test_an_engine_that_thaws_repeats_no_call_and_brings_no_deleted_conversation_back(cluster, model, sql):
    calls, frozen = [], threading.Event()

    def respond(exchange):
        calls.append(exchange)
        if len(calls) == 1:
            frozen.wait(30)
            time.sleep(7)  # Until tool-execution has given the frozen engine up.
        exchange.reply(200, b"ok", content_type="text/plain")

    with Web(respond) as web:
        caller, elsewhere = cluster.through_both(app(start(), http(web.url), end()))
        talker, eraser = cluster.through_both(chat(start(), llm("x"), answer("{{#llm.text#}}")))
        model.script(["old ", frozen, "reply"])
        with talker.stream(query="go", auto_generate_name=False) as events:
            said = until(events, "message")
        run_id = caller.post(headers=LATER).json()["task_id"]
        eventually(lambda: calls)
        cluster.engines[0].send(signal.SIGSTOP)
        frozen.set()
        assert elsewhere.ending(run_id).result["status"] == eraser.ending(said.run_id).result["status"] == "succeeded"
        Front(eraser).ok("DELETE", f"/conversations/{said[0]['conversation_id']}")
        cluster.heal()
        assert caller.ending(run_id).result["status"] == "succeeded"
        time.sleep(0.5)
        assert (len(calls), sql(f"SELECT count(*) FROM journal WHERE run_id = '{said.run_id}'")) == (2, "0")


def test_a_turn_that_is_answered_as_it_pauses_does_not_overlap_the_next(cluster, model, sql):
    counter = chat(
        start(),
        if_else(condition("sys.query", "is", "ask")),
        form(),
        llm("x"),
        assigner(("conversation.n", "+=", 1)),
        answer("{{#conversation.n#}}"),
        edges="start>if if:true>form if:true>llm if:false>assign form:yes>assign assign>answer",
        conversation_variables=[variable("n", "number", 0)],
    )
    (here, there), held = cluster.through_both(counter), threading.Event()
    model.script([held])
    with here.stream(query="ask", auto_generate_name=False) as events:
        asked = until(events, "human_input_required")
    with at_each_commit(sql, "PERFORM pg_sleep(0.3)"), ThreadPoolExecutor() as threads:
        second = threads.submit(there.post, query="next", conversation_id=asked[0]["conversation_id"])
        eventually(lambda: sql("SELECT count(*) FROM places") != "0")
        held.set()
        eventually(lambda: sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") != "0")
        here.submit(asked.tokens[0]).raise_for_status()
        assert {second.result().json()["answer"], here.ending(asked.run_id).text} == {"1", "2"}


def test_a_failed_commit_of_a_child_run_does_not_fail_its_parent(cluster, model, sql):
    cluster.doors[0].put_source("child", "app", app(start(), llm("said"), end(text="llm.text")))
    parent = cluster.doors[0].add(
        app(start(), tool_node("child", "child", provider_type="workflow"), end(json="tool.json"))
    )
    of_child = "NEW.sequence > 0 AND EXISTS (SELECT FROM runs WHERE id = NEW.run_id AND parent_id != '')"
    with at_each_commit(sql, f"IF {of_child} THEN IF nextval('times') = 1 THEN RAISE io_error; END IF; END IF"):
        assert parent.run().outputs == {"json": [{"text": "said"}]}


def test_a_run_that_could_not_even_be_read_takes_no_more_orders(cluster, sql):
    here, _ = cluster.through_both(app(start(), form(), end(), edges="start>form form:yes>end"))
    paused = here.run()
    url = f"/v1/workflow/{paused.run_id}/events?user={USER}&after=0&continue_on_pause=true"
    with here.http.stream("GET", url, headers=here.headers, timeout=15) as following:
        sql(f"UPDATE runs SET status = 'running', crashes = 6, owner = 'dead' WHERE id = '{paused.run_id}'")
        assert b'"event":"error"' in following.read()
    assert here.submit(paused.tokens[0]).status_code == 412


def test_a_run_that_kills_an_engine_even_alone_is_failed(cluster, model, sql):
    (here, there), held = cluster.through_both(app(start(), llm("x"), end())), threading.Event()
    model.script([held], [held])
    run_id = here.post(headers=LATER).json()["task_id"]
    eventually(lambda: model.requests)
    sql(f"UPDATE runs SET crashes = 4 WHERE id = '{run_id}'")  # Each earlier step would take a takeover's time.
    cluster.engines[0].kill()
    eventually(lambda: len(model.requests) == 2)
    engine_of(cluster, sql, run_id).kill()
    cluster.heal()
    assert "kept crashing the engine" in there.ending(run_id).error
    held.set()


def test_a_gateway_sends_no_new_run_to_an_engine_that_is_closing(cluster, sql):
    quick = cluster.gateways[1].add(app(start(), end()))
    run_id = quick.run().run_id
    engine = engine_of(cluster, sql, run_id)
    engine.send(signal.SIGTERM)
    while engine.is_up:
        quick.post().raise_for_status()
        time.sleep(0.03)
