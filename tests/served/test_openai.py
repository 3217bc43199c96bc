"""OpenAI's own client, against apps."""

import base64
import json
import re
import threading

import httpx2
import openai
import pytest
import yaml

from tests.support.agents import WEEKDAY, agent_app, calls, tool
from tests.support.apps import MODEL, answer, app, assigner, chat, end, form, llm, start, variable
from tests.support.model import HANG_UP, refuse
from tests.support.server import eventually

REMEMBERS = llm("{{#sys.query#}}", memory={"window": {"enabled": False}}, prompt_template=[], vision={"enabled": True})
CHAT = chat(start(), REMEMBERS, answer("{{#llm.text#}}"), name="Help desk")


def client_of(server, key):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, http_client=httpx2.Client(trust_env=False))


def asker(server, file):
    added = server.add(file)
    client = client_of(server, added.key)

    def ask(*said, system=(), **options):
        messages = [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(said)]
        messages[:0] = [{"role": "system", "content": system}] if system else []
        return client.chat.completions.create(model="any", messages=messages, **options)

    ask.app, ask.client = added, client
    return ask


def text(completion):
    return completion.choices[0].message.content


def pieces(stream):
    return [chunk.choices[0].delta.content for chunk in stream if chunk.choices and chunk.choices[0].delta.content]


def test_a_chat_is_a_model(server, model):
    ask = asker(server, CHAT)
    assert [one.id for one in ask.client.models.list()] == [ask.client.models.retrieve("Help desk").id] == ["Help desk"]
    whole = ask("Hi", temperature=0.2, system="Ignored.")
    assert (text(whole), whole.model, whole.usage.total_tokens) == ("Hi", "Help desk", 15)
    model.script(["Hel", gate := threading.Event(), "lo"])
    stream = ask("Hi", stream=True, stream_options={"include_usage": True})
    assert [next(stream).choices[0].delta.content for _ in range(2)] == ["", "Hel"]
    gate.set()
    more, stop, counted = stream
    assert (more.choices[0].delta.content, stop.choices[0].finish_reason) == ("lo", "stop")
    assert (counted.choices, counted.usage.prompt_tokens) == ([], 10)


def test_memory_is_what_the_request_says_even_in_a_fork(server, model):
    ask = asker(server, CHAT)
    first = ask("One")
    edited = ask("Uno", "An edited answer", "Two")
    ask("Three", extra_body={"conversation_id": first.conversation_id})
    assert [said for _, said in model.prompts[1]] == ["Uno", "An edited answer", "Two"]
    assert [said for _, said in model.prompts[2]] == ["One", "One", "Three"]
    server.admin("POST", f"/runs/{edited.id.removeprefix('chatcmpl-')}/fork", json={"at": "llm"})
    eventually(lambda: len(model.prompts) == 4)
    assert model.prompts[3] == model.prompts[1]


def test_variables_follow_the_transcript_through_edits_and_second_tries(server):
    noting = assigner(("conversation.notes", "append", ("sys", "query")))
    shown = answer("{{#sys.dialogue_count#}} {{#conversation.notes#}}")
    ask = asker(server, chat(start(), noting, shown, conversation_variables=[variable("notes", "array[string]", [])]))

    def words(*said, **options):
        return re.findall(r"\w+", text(ask(*said, **options)))

    one = text(ask("a"))
    two = text(ask("a", one, "b"))
    assert words("a", one, "b", two, "c") == words("a", one, "b", two, "c") == ["3", "a", "b", "c"]
    assert words("a", one, "x") == ["2", "a", "x"]
    assert words("a", one, "x", user="another") == words("a", "never said", "x") == ["2", "x"]


def test_images_reach_the_model_in_later_turns_too(server, model):
    image = "data:image/png;base64," + base64.b64encode(b"pixels").decode()
    shown = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": image}}]
    ask = asker(server, CHAT)
    model.script(["A cat."], ["Grey."], ["A cat."])
    ask(shown)
    ask(shown, "A cat.", "Its colour?")
    ask(shown[1:])
    assert [json.dumps(prompt).count(image) for prompt in model.prompts] == [1, 1, 1]
    with pytest.raises(openai.BadRequestError, match="base64"):
        ask([{"type": "image_url", "image_url": {"url": "data:image/png;base64,%%"}}])


def test_a_workflow_takes_the_message_as_an_input(server, model):
    inputs = start(tone="text-input", topic={"type": "paragraph", "required": True}, system="paragraph")
    writing = llm("{{#start.system#}} {{#start.tone#}} {{#start.topic#}}")
    ask = asker(server, app(inputs, writing, end(text="llm.text")))
    assert text(ask("cats", system="Write", extra_body={"inputs": {"tone": "dry"}})) == "Write dry cats"
    model.script(["a", "b"])
    assert pieces(ask("cats", stream=True, metadata={"tone": "dry"})) == ["a", "b"]
    several = asker(
        server, app(start(n={"type": "number", "required": True}), llm("x"), end(n="start.n", text="llm.text"))
    )
    assert (
        json.loads(text(several("2")))
        == json.loads("".join(pieces(several("2", stream=True))))
        == {"n": 2, "text": "x"}
    )


def test_completion_and_agent_apps(server, model):
    config = {
        "model": MODEL,
        "pre_prompt": "Shorten: {{query}}",
        "user_input_form": [{"paragraph": {"variable": "query"}}],
    }
    completion = yaml.safe_dump({"app": {"name": "test", "mode": "completion"}, "model_config": config}).encode()
    assert text(asker(server, completion)("this")) == "Shorten: this"
    model.script([calls("weekday", WEEKDAY)], ["Wednesday."])
    assert pieces(asker(server, agent_app(tool("time/weekday")))("Hi", "Hello", "Which day?", stream=True)) == [
        "Wednesday."
    ]
    assert [said for _, said in model.prompts[0]][-3:] == ["Hi", "Hello", "Which day?"]


def test_errors_have_openais_shape_and_are_not_tried_again(server, model):
    with pytest.raises(openai.AuthenticationError) as refused:
        client_of(server, "wrong").models.list()
    assert refused.value.code == "invalid_api_key"
    ask = asker(server, CHAT)
    for said, options, problem in [
        (("a", "b"), {}, "must be the user's"),
        (("a",), {"n": 2}, "n must be 1"),
        ((5,), {}, "content"),
    ]:
        with pytest.raises(openai.BadRequestError, match=problem):
            ask(*said, **options)
    model.script(refuse(400, "too long"), refuse(400, "too long"))
    with pytest.raises(openai.BadRequestError, match="too long") as failed:
        ask("Hi")
    assert (failed.value.code, len(model.requests)) == ("run_failed", 1)
    with pytest.raises(openai.APIError, match="too long"):
        pieces(ask("Hi", stream=True))


def test_a_stream_that_would_take_text_back_ends_with_an_error(server, model):
    retried = llm("x", retry_config={"retry_enabled": True, "max_retries": 1})
    model.script(["First", HANG_UP], ["Second"])
    stream = asker(server, chat(start(), retried, answer("{{#llm.text#}}")))("Hi", stream=True)
    assert [next(stream).choices[0].delta.content for _ in range(2)] == ["", "First"]
    with pytest.raises(openai.APIError, match="taken back"):
        next(stream)


@pytest.mark.parametrize("stream", [False, True])
def test_a_pause_says_how_to_go_on(server, stream):
    ask = asker(server, chat(start(), form(), answer("Sent."), edges="start>form form:yes>answer"))
    with pytest.raises(openai.APIError) as paused:
        pieces(ask("Hi", stream=stream))
    token, run_id = re.search(r"human_input/([\w-]+).*/v1/workflow/([\w-]+)/events", paused.value.message).groups()
    assert paused.value.code == "run_paused"
    assert ask.app.submit(token, user="openai", note="ok").status_code == 200
    assert ask.app.follow(run_id, user="openai", continue_on_pause="true").text == "Sent."


def test_a_caller_that_leaves_stops_nothing(server, model):
    ask = asker(server, CHAT)
    model.script(["Hel", gate := threading.Event(), "lo"])
    with ask("Hi", stream=True) as stream:
        run_id = next(stream).id.removeprefix("chatcmpl-")
    gate.set()
    assert ask.app.follow(run_id, user="openai").text == "Hello"


def test_callers_who_say_the_same_do_not_get_each_others_variables(server, model):
    keeping = assigner(("conversation.codes", "append", ("llm", "text")))
    nodes = start(), llm("Known: {{#conversation.codes#}}"), keeping, answer("Noted.")
    ask = asker(server, chat(*nodes, conversation_variables=[variable("codes", "array[string]", [])]))
    model.script(["ada's code"], ["bo's code"])
    ask("Hi"), ask("Hi"), ask("Hi", "Noted.", "And mine?")
    assert "code" not in str(model.prompts[2])


@pytest.mark.parametrize("owner", ["sys.files", "start.papers"])
def test_variables_that_came_of_a_file_go_only_to_a_transcript_with_that_file(server, owner):
    keeping = assigner(("conversation.papers", "extend", tuple(owner.split("."))))
    nodes = start(papers="file-list"), answer("Have: {{#conversation.papers#}}"), keeping
    features = {"file_upload": {"enabled": owner == "sys.files"}}
    kept = [variable("papers", "array[file]", [])]
    ask = asker(server, chat(*nodes, conversation_variables=kept, features=features))
    file = {"filename": "payslip.txt", "file_data": base64.b64encode(b"1,000").decode()}
    shown = [{"type": "text", "text": "Keep it"}, {"type": "file", "file": file}]
    first = text(ask(shown))
    assert "payslip" in text(ask(shown, first, "Show it"))
    assert "payslip" not in text(ask("Keep it", first, "Show it"))
