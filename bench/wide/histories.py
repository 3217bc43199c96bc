"""Runs and conversations that have a long past."""

from functools import partial

from bench.model import tokens_for
from bench.wide import jobs, timing
from bench.wide.stage import USER
from tests.support import apps as write

ROUNDS, TURNS = 5000, 100


def long_runs(stage):
    timing.heading(f"A run of {ROUNDS:,} rounds")
    timing.rows(*(_long_run(stage, rounds) for rounds in (ROUNDS, 10 * ROUNDS)))


def turns(stage):
    timing.heading(f"A conversation of {TURNS} turns")
    model = write.llm("Be brief.", memory={"window": {"enabled": False}})
    keep = write.assigner(("conversation.said", "append", ("sys", "query")))
    variables = [write.variable("said", "array[string]", [])]
    source = write.chat(write.start(), model, keep, write.answer("{{#llm.text#}}"), conversation_variables=variables)
    key = stage.add(source).key
    timing.rows(*(_conversation(stage, key, count) for count in (TURNS, 10 * TURNS)))


def paused(stage, job):
    """Gives the run's id, and its form's token."""
    pause = stage.call("POST", "/v1/workflows/run", job.app.key, json={"inputs": {"value": job.value}, "user": USER})
    return pause["workflow_run_id"], pause["data"]["reasons"][0]["form_token"]


def _long_run(stage, rounds):
    job = jobs.iteration(stage, rounds, write.form())
    (run, token), (other, _), key = paused(stage, job), paused(stage, job), job.app.key

    def status(run):
        return stage.call("GET", f"/v1/workflows/run/{run}", key)["status"]

    def follow(**query):
        return stage.last_event("GET", f"/v1/workflow/{run}/events", key, params={"user": USER, **query})

    def resume():
        stage.call("POST", f"/v1/form/human_input/{token}", key, json={"user": USER, "action": "yes"})
        return follow()["data"]["outputs"]["result"]

    def stop():
        stage.call("POST", f"/v1/workflows/tasks/{other}/stop", key, json={"user": USER})
        return status(other)

    return {
        "Getting it while it is paused": timing.cost(partial(status, run), "paused"),
        "Resuming it, and following it to its end": timing.cost(resume, job.result, repeats=1),
        "Stopping it while it is paused, and getting it": timing.cost(stop, "stopped", repeats=1),
        "Getting it when it is over": timing.cost(partial(status, run), "succeeded"),
        "Following it from its end": timing.cost(lambda: follow()["event"], "workflow_finished"),
        "Following it from its beginning": timing.cost(lambda: follow(after=0)["event"], "workflow_finished"),
        "Showing it node by node": timing.cost(
            lambda: stage.call("GET", f"/admin/v1/runs/{run}")["run"]["status"], "succeeded"
        ),
    }


def _conversation(stage, key, count):
    query = "turn 20 0"
    answer, body = "".join(tokens_for(query)), {"inputs": {}, "query": query, "user": USER, "auto_generate_name": False}
    transcript = [{"role": "user", "content": query}, {"role": "assistant", "content": answer}] * count

    def say():
        reply = stage.call("POST", "/v1/chat-messages", key, json=body)
        body["conversation_id"] = reply["conversation_id"]
        return reply["answer"]

    def say_by_openai():
        reply = stage.call("POST", "/v1/chat/completions", key, json={"messages": [*transcript, transcript[0]]})
        return reply["choices"][0]["message"]["content"]

    def page():
        asked = {"conversation_id": body["conversation_id"], "user": USER}
        return len(stage.call("GET", "/v1/messages", key, params=asked)["data"])

    return {
        "All of its turns": timing.cost(lambda: {say() for _ in range(count)}, {answer}, repeats=1),
        "One more turn": timing.cost(say, answer),
        "One more turn, with the whole transcript: OpenAI": timing.cost(say_by_openai, answer),
        "A page of its messages": timing.cost(page, 20),
    }
