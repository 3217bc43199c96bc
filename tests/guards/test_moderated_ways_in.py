"""Keyword moderation holds on every way in, and for all that a run shows."""

import json
import threading

import pytest

from tests.support.agents import agent, calls, tool
from tests.support.apps import answer, app, chat, end, llm, node, start, tool_node
from tests.support.front import Front, keywords
from tests.support.knowledge import Datasets
from tests.support.server import ADMIN_TOKEN, events_of

FEATURES = keywords("plutonium") | {"retriever_resource": {"enabled": True}}
REMEMBERS = llm("{{#sys.query#}}", memory={"window": {"enabled": False}}, prompt_template=[])


@pytest.fixture(scope="module")
def bot(server):
    return server.add(chat(start(), REMEMBERS, answer("{{#llm.text#}}"), features=FEATURES))


def completion(bot, *said, **options):
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    return {"url": "/v1/chat/completions", "json": {"messages": messages, **options}, "headers": bot.headers}


def test_a_keyword_in_a_callers_transcript_reaches_no_model(bot, model):
    said = "Plutonium?", "No.", "Tea?", "It is plutonium.", "Hi", "Hello", "Bye"
    assert bot.http.post(**completion(bot, *said)).is_success
    assert [text for _, text in model.prompts[0]] == ["Hi", "Hello", "Bye"]
    assert bot.http.post(**completion(bot, "Plutonium?")).json()["choices"][0]["message"]["content"] == "Ask nicely."


def test_a_stream_of_chunks_ends_as_filtered(bot, model):
    model.script(["Take some ", gate := threading.Event(), "pluto", "nium."])
    with bot.http.stream("POST", **completion(bot, "Hi", stream=True)) as response:
        lines = (line for line in response.iter_lines() if line)
        assert "Take some" in next(lines) + next(lines)
        gate.set()
        *chunks, done = (line.removeprefix("data: ") for line in lines)
    choices = [json.loads(chunk)["choices"][0] for chunk in chunks]
    assert [(one["delta"].get("content"), one["finish_reason"]) for one in choices] == [
        ("\n\nWithheld.", None),
        (None, "content_filter"),
    ]
    assert done == "[DONE]"


def test_an_mcp_caller_gets_the_preset_response(bot, model):
    model.script(["Take plutonium."])
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "test", "arguments": {"query": "Hi"}}}
    headers = bot.headers | {"Accept": "application/json, text/event-stream"}
    *_, reply = events_of(bot.http.post("/v1/mcp", json=call, headers=headers))
    assert reply["result"]["content"][0]["text"] == reply["result"]["structuredContent"]["answer"] == "Withheld."


def test_passages_agents_and_child_apps_show_no_keyword(server, model):
    base = Datasets(server, ADMIN_TOKEN).base({"Plutonium": "Tea is made of plutonium."}, indexing_technique="economy")
    server.put_source(base.name + " child", "app", app(start(), llm("Say plutonium"), end(text="llm.text")))
    nodes = (
        node("find", "knowledge-retrieval", dataset_ids=[base.name], query_variable_selector=["sys", "query"]),
        llm("{{#context#}}", context={"enabled": True, "variable_selector": ["find", "result"]}),
        agent(tool("time/weekday")),
        tool_node(base.name + " child", "any", provider_type="workflow"),
    )
    bot = server.add(chat(start(), *nodes, answer("Done."), features=FEATURES))
    model.script(["Fine."], ["Plutonium, then.", calls("weekday", {"year": "plutonium"})], ["Plutonium."])
    events = bot.run(query="tea", auto_generate_name=False)
    (message,) = Front(bot).list("/messages", conversation_id=events[0]["conversation_id"])
    assert (events.text, len(message["retriever_resources"]), "agent_log" in events.names) == ("Done.", 1, True)
    assert "plutonium" not in json.dumps([events, message]).lower()
