"""Clients that were written for Dify, as they are published."""

import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from dify_client import Client, errors, models

from tests.support.agents import WEEKDAY, agent_app, calls, tool
from tests.support.apps import answer, app, chat, end, llm, start
from tests.support.front import simple_app
from tests.support.server import clean_environment

HERE = Path(__file__).parent
ON = {"enabled": True}
FEATURES = {
    "opening_statement": "Hello",
    "suggested_questions_after_answer": ON,
    "speech_to_text": ON,
    "text_to_speech": ON,
}
TALKER = chat(start(), llm("{{#sys.query#}}"), answer("{{#llm.text#}}"), features=FEATURES)
WRITER = simple_app("completion", pre_prompt="Write")
WORKFLOW = app(start(a="paragraph"), llm("{{#start.a#}}"), end(a="llm.text"))


@pytest.fixture
def client_of(server):
    return lambda source: Client(api_key=server.add(source).key, api_base=f"{server.url}/v1")


def asking(query, mode="blocking", **more):
    return models.ChatRequest(query=query, user="python", response_mode=mode, **more)


def test_pythons_client_chats(client_of, model):
    client, never = client_of(TALKER), threading.Event()
    file = client.upload_files(("note.txt", b"tea", "text/plain"), models.UploadFileRequest(user="python"))
    said = client.chat_messages(
        asking("one", files=[models.File(type="document", transfer_method="local_file", upload_file_id=file.id)])
    )
    assert (said.answer, said.metadata.usage.total_tokens) == ("one", 15)
    assert (
        client.feedback_messages(said.message_id, models.FeedbackRequest(rating="like", user="python")).result
        == "success"
    )
    model.script(['["Two?"]'], ["half", never])
    assert client.suggest_messages(said.message_id, models.ChatSuggestRequest(user="python")).data == ["Two?"]

    for event in client.chat_messages(asking("two", "streaming")):
        if event.event == "message":
            client.stop_chat_messages(event.task_id, models.StopRequest(user="python"))
    never.set()
    assert (event.event, dict(event.data)["status"]) == ("workflow_finished", "stopped")
    with pytest.raises(errors.DifyResourceNotFound):
        client.chat_messages(asking("three", conversation_id=file.id))


def test_pythons_client_hears_and_speaks(client_of, model):
    client = client_of(TALKER)
    model.script(
        lambda exchange: exchange.reply(200, {"text": "heard"}), lambda exchange: exchange.reply(200, b"sound")
    )
    assert client.audio_to_text(("a.wav", b"a", "audio/wav"), models.AudioToTextRequest()).text == "heard"
    assert client.text_to_audio(models.TextToAudioRequest(text="Hi")) == b"sound"


def test_pythons_client_runs_the_other_kinds_of_app(client_of, model):
    workflow, writer = client_of(WORKFLOW), client_of(WRITER)
    run = models.WorkflowsRunRequest(inputs={"a": "x"}, user="python", response_mode="blocking")
    assert workflow.run_workflows(run).data.outputs == {"a": "x"}
    *_, last = workflow.run_workflows(run.model_copy(update={"response_mode": models.ResponseMode.STREAMING}))
    assert dict(last.data)["outputs"] == {"a": "x"}
    completion = models.CompletionRequest(inputs={}, user="python", response_mode="blocking")
    assert writer.completion_messages(completion).answer == "Write"
    model.script([calls("weekday", WEEKDAY)], ["A Wednesday."])
    events = list(client_of(agent_app(tool("time/weekday"))).chat_messages(asking("Which day?", "streaming")))
    assert "weekday" in [event.tool for event in events if event.event == "agent_thought"]


@pytest.fixture(scope="session")
def node():
    if not shutil.which("npm"):
        pytest.skip("Node.js is not installed")
    installed = HERE / "node_modules" / ".package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < (HERE / "package-lock.json").stat().st_mtime:
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=HERE, check=True)
    return shutil.which("node")


def test_nodes_client(node, server, model):
    keys = [server.add(source).key for source in (TALKER, WRITER, WORKFLOW)]
    command = [node, HERE / "dify_client.js", f"{server.url}/v1", *keys]
    assert json.loads(subprocess.run(command, env=clean_environment(), stdout=subprocess.PIPE, check=True).stdout) == {
        "opening": "Hello",
        "streamed": "two",
        "messages": [["one", "like", 1], ["two", None, 0]],
        "names": ["Tea"],
        "deleted": 204,
        "gone": "not_found",
        "completed": "Write",
        "outputs": {"a": "x"},
    }
