import base64
import json

import pytest

from tests.support.agents import agent_app, calls, tool
from tests.support.apps import answer, app, chat, end, start, tool_node
from tests.support.model import frames
from tests.support.plugins import NAME, PROVIDER, files, packed
from tests.support.server import USER, alive, eventually, until
from tests.support.web import Web


def calling(name, **parameters):
    return app(start(), tool_node(PROVIDER, name, **parameters), end(text="tool.text"))


def attempt(host, name, **arguments):
    return host.admin("POST", f"/tools/{NAME}/try", json={"tool": name, "arguments": arguments}).json()


def echo(host):
    return attempt(host, "echo", text="a")["outputs"]["json"][0]


def spinning(host, tmp_path):
    """An app whose run, once it has started, has a process that never yields, and a child of that."""
    note = tmp_path / "pids"
    return host.add(
        calling("misbehave", how="spin", note=str(note))
    ), lambda: note.exists() and note.read_text().split()


def test_a_tool_gets_its_parameters_and_credentials_and_none_of_our_environment(host):
    events = host.add(chat(start(), tool_node(PROVIDER, "echo", text="你好"), answer("ok"))).run(query="Hi")

    (seen,) = events.node("tool")["outputs"]["json"]
    assert seen["given"] == {"text": "你好", "times": 2, "mode": "1", "note": ""}
    assert seen["credentials"] == {"key": "good-key", "region": "eu"}
    assert seen["conversation"] == events[0]["conversation_id"]
    assert "GIVEN" in seen["environment"]
    assert not [name for name in seen["environment"] if name.startswith(("TAILRACE", "UV_"))]
    assert echo(host)["pid"] == seen["pid"]


def test_messages_become_a_tool_nodes_outputs(host):
    with Web(lambda exchange: exchange.reply(200, b"image", content_type="image/png")) as web:
        outputs = host.add(calling("everything", image=f"{web.url}/cat.png")).run().node("tool")["outputs"]

    report, image = outputs.pop("files")
    assert outputs == {
        "text": "One. Link: https://example.com/a\n",
        "json": [{"a": 1}],
        "count": 2,
        "story": "Once more",
    }
    assert (report["filename"], report["type"], image["type"]) == ("报告.pdf", "document", "image")
    assert host.http.get(report["url"]).content == bytes(range(256)) * 100
    assert host.http.get(image["url"]).content == b"image"


def test_an_image_that_cannot_be_fetched_keeps_its_link(host):
    with Web(lambda exchange: exchange.reply(404, {})) as web:
        assert f"{web.url}/a cannot be fetched" in attempt(host, "everything", image=f"{web.url}/a")["outputs"]["text"]


def test_a_tool_reads_a_file_shows_it_to_a_model_and_uploads_another(host, model):
    copier = host.add(app(start(f="file"), tool_node(PROVIDER, "copy", file=("start", "f")), end(text="tool.text")))
    form = {"files": {"file": ("a b.png", b"abc", "image/png")}, "data": {"user": USER}}
    uploaded = host.http.post("/v1/files/upload", headers=copier.headers, **form).json()

    given = {"type": "image", "transfer_method": "local_file", "upload_file_id": uploaded["id"]}
    events = copier.run(inputs={"f": given})

    assert host.http.get(events.outputs["text"]).content == b"abc"
    (made,) = events.node("tool")["outputs"]["files"]
    assert (made["filename"], host.http.get(made["url"]).content) == ("copy of a b.png", b"cba")
    assert model.prompts[0][0][1][0]["image_url"]["url"].endswith(base64.b64encode(b"abc").decode())
    assert "no such file" in attempt(host, "copy", file=made)["failure"]["message"]
    assert "must be one file" in attempt(host, "copy", file="a.png")["failure"]["message"]


def test_a_tool_calls_models_and_the_run_counts_them(host, model, monkeypatch):
    def respond(exchange):
        scores = [{"index": 0, "relevance_score": 0.1}, {"index": 1, "relevance_score": 0.9}]
        if exchange.path.endswith("completions"):
            return exchange.stream(frames(['{"a": ', "1}"]))
        sent[exchange.path] = exchange.body
        whole = {"data": [{"embedding": [0.5]}], "results": scores, "text": "Heard.", "usage": {"total_tokens": 3}}
        return exchange.reply(200, whole)

    sent = {}
    monkeypatch.setattr(model, "respond", respond)
    events = host.add(calling("consult")).run()

    assert events.node("tool")["outputs"]["json"] == [
        {"streamed": '{"a": 1}', "shaped": {"a": 1}, "vectors": [[0.5]], "ranked": ["b"], "heard": "Heard."}
    ]
    assert b"audio.wav" in sent["/v1/audio/transcriptions"]
    assert events.result["total_tokens"] == 15 + 15 + 3 + 3


def test_a_call_that_the_manifest_does_not_permit_is_refused(host, model):
    assert "lacks the permission model.tts" in attempt(host, "speak")["failure"]["message"]
    assert not model.requests


def test_a_tool_calls_other_tools_up_to_a_depth(host):
    day = json.dumps({"year": 2031, "month": 4, "day": 2})
    assert "Wednesday" in attempt(host, "delegate", provider="time", tool="weekday", arguments=day)["outputs"]["text"]
    passed_on = attempt(host, "delegate", provider=PROVIDER, tool="everything")["outputs"]
    assert (passed_on["json"], passed_on["count"]) == ([{"a": 1}], 2)
    assert "tools.depth" in attempt(host, "delegate", provider=PROVIDER, tool="delegate")["failure"]["message"]


def test_storage_is_kept_up_to_the_size_in_the_manifest_and_through_an_upgrade(host):
    assert attempt(host, "remember", key="a", value="x" * 600)["outputs"]["text"] == "nothing"
    assert attempt(host, "remember", key="a", value="y" * 600)["outputs"]["text"] == "x" * 600
    assert "only 1,024 bytes" in attempt(host, "remember", key="b", value="z" * 600)["failure"]["message"]
    assert host.admin("POST", "/plugins", packed(files())).status_code == 201
    assert attempt(host, "remember", key="a")["outputs"]["text"] == "y" * 600
    assert attempt(host, "remember", key="a")["outputs"]["text"] == "nothing"


@pytest.mark.parametrize(
    ("how", "kind", "message"),
    [
        ("raise", "ValueError", "The key ****** is worn out."),
        ("crash", "PluginCrashed", "last words"),
        ("print", "OutputTooLarge", "limits.value_bytes"),
        ("say", "OutputTooLarge", "limits.value_bytes"),
        ("files", "OutputTooLarge", "limits.file_bytes"),
    ],
)
def test_a_tool_that_misbehaves_fails_its_call(host, how, kind, message):
    failure = attempt(host, "misbehave", how=how)["failure"]

    assert failure["type"] == kind
    assert message in failure["message"]


def test_an_error_that_a_tool_gives_as_its_text_holds_no_key(host):
    host.put_source(NAME, "plugin", credentials={"key": "good-key/0123456789=="})
    told = attempt(host, "misbehave", how="tell")
    host.put_source(NAME, "plugin", credentials={"key": "good-key"})
    assert told["outputs"]["text"] == "401 for /search?key=******"


def test_a_call_that_hangs_holds_up_no_other_and_a_stop_kills_it(host, tmp_path):
    spinner, pids = spinning(host, tmp_path)
    with spinner.stream() as events:
        run_id = until(events, "workflow_started").run_id
        eventually(pids)
        assert attempt(host, "misbehave", how="crash")["failure"]["type"] == "PluginCrashed"
        assert echo(host)["given"]["text"] == "a"
        assert all(map(alive, pids()))
        spinner.stop(run_id)

    eventually(lambda: not any(map(alive, pids())))


def test_no_process_outlives_a_killed_service(host, tmp_path):
    spinner, pids = spinning(host, tmp_path)
    with spinner.stream() as events:
        run_id = until(events, "workflow_started").run_id
        orphans = [*eventually(pids), echo(host)["pid"]]
        host.kill("tool-execution")
        spinner.stop(run_id)

    eventually(lambda: not any(map(alive, orphans)))


def test_an_agent_app_sends_the_files_that_its_tools_make(host, model):
    model.script([calls("everything", {})], ["Here."])

    events = host.add(agent_app(tool("x/everything", provider_id=PROVIDER, provider_name=PROVIDER))).run(query="Go")

    (sent,) = [event for event in events if event["event"] == "message_file"]
    assert (sent["type"], sent["belongs_to"]) == ("document", "assistant")
    assert host.http.get(sent["url"]).status_code == 200
    assert events[events.index(sent) + 1]["message_files"] == [sent["id"]]
    assert events.text.startswith("Here.")
