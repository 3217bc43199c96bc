import base64
import json
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.apps import answer, app, assigner, chat, end, form, http, llm, start, variable
from tests.support.front import Front
from tests.support.server import USER
from tests.support.web import Web

PNG = b"\x89PNG not really"
VISION = {"enabled": True}


def upload(owner, name, content, user=USER, mime_type=""):
    files = {"file": (name, content, mime_type or "application/octet-stream")}
    return owner.http.post("/v1/files/upload", files=files, data={"user": user}, headers=owner.headers)


def uploaded(*arguments, **options):
    return {"transfer_method": "local_file", "upload_file_id": upload(*arguments, **options).json()["id"]}


def test_a_file_goes_in_and_comes_out_by_a_signed_link(server):
    workflow, content = (
        server.add(app(start(doc="file"), end(doc="start.doc", name="start.doc.name"))),
        bytes(range(256)) * 9000,
    )
    events = workflow.run(inputs={"doc": uploaded(workflow, "../茶 [1].PDF", content)})
    file = events.outputs["doc"]
    assert (file["type"], file["extension"], file["size"], events.outputs["name"]) == (
        "document",
        ".pdf",
        len(content),
        "茶 [1].PDF",
    )
    assert events.chunks[0] == f"[茶 \\[1\\].PDF]({file['url']})"
    assert events.result["files"] == [file]
    assert server.http.get(file["url"]).content == content
    assert server.http.get(file["url"].replace("expires=", "expires=9")).status_code == 403
    assert server.http.get(file["url"].partition("?")[0]).status_code == 403


def test_a_file_belongs_to_one_app_and_user(server):
    source = app(start(doc="file"), end())
    mine, other = server.add(source), server.add(source)
    file = uploaded(mine, "a.txt", b"text")
    assert other.post(inputs={"doc": file}).status_code == 400
    assert mine.post(inputs={"doc": file}, user="someone-else").status_code == 400
    preview = f"/v1/files/{file['upload_file_id']}/preview"
    assert server.http.get(preview, headers=mine.headers).text == "text"
    assert server.http.get(preview, headers=other.headers).status_code == 404
    assert server.http.get(preview, headers=mine.headers, params={"user": "someone-else"}).status_code == 404


@pytest.mark.parametrize(
    ("name", "disposition"), [("a.png", "inline"), ("a.html", "attachment"), ("a.svg", "attachment")]
)
def test_what_could_run_scripts_is_saved_and_not_shown(server, name, disposition):
    link = upload(server.add(app(start())), name, b"<script>").json()["source_url"]
    assert server.http.get(link).headers["content-disposition"].startswith(disposition)


def test_an_input_takes_only_what_it_declares(server):
    declared = {
        "type": "file-list",
        "max_length": 2,
        "allowed_file_types": ["image"],
        "allowed_file_upload_methods": ["local_file"],
    }
    workflow = server.add(app(start(photos=declared), end(photos="start.photos")))
    image = uploaded(workflow, "a.png", PNG)
    assert len(workflow.run(inputs={"photos": [image, image]}).outputs["photos"]) == 2
    for files, words in (
        ([image] * 3, "0 to 2"),
        ([uploaded(workflow, "a.txt", b"")], "image"),
        ([{"url": server.url}], "local_file"),
    ):
        assert words in workflow.post(inputs={"photos": files}).json()["message"]
    closed = server.add(chat(start(), features={"file_upload": {"image": {"enabled": False}}}))
    assert "takes no files" in closed.post(query="hi", files=[image]).json()["message"]


def test_a_model_sees_images_now_and_in_later_turns(server, model):
    bot = server.add(chat(start(), llm("", vision=VISION, memory={}), answer("ok")))
    with Web(lambda exchange: exchange.reply(200, PNG, content_type="image/png")) as web:
        files = [
            {"type": "image", "transfer_method": "remote_url", "url": f"{web.url}/cat"},
            uploaded(bot, "a.docx", b"zip"),
        ]
        first = bot.post(query="What is it?", files=files).json()
    bot.post(query="Sure?", conversation_id=first["conversation_id"])
    image = {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}", "detail": "high"},
    }
    asked = "user", [image, {"type": "text", "text": "What is it?"}]
    assert model.prompts == [[asked], [asked, ("assistant", "ok"), ("user", "Sure?")]]


def test_a_value_that_only_looks_like_anothers_file_is_not_read(server, model):
    workflow = server.add(app(start(doc="file", fake="json_object"), llm("{{#start.fake#}}?"), end(doc="start.doc")))
    theirs = workflow.run(user="them", inputs={"doc": uploaded(workflow, "a.png", PNG, user="them")}).outputs["doc"]
    assert "no such file" in workflow.run(inputs={"fake": theirs}).error


def test_bad_uploads(serve):
    server = serve("[limits]\nfile_bytes = 1000")
    workflow = server.add(app(start()))
    assert upload(workflow, "a.txt", b"x" * 1001).json()["code"] == "file_too_large"
    assert upload(workflow, "a.txt", b"x" * 1_500_000).status_code == 413
    assert upload(workflow, "a.txt", b"x", user="u" * 256).json()["code"] == "invalid_param"
    assert (
        server.http.post("/v1/files/upload", data={"user": USER}, headers=workflow.headers).json()["code"]
        == "no_file_uploaded"
    )
    workflow.headers = {"Authorization": "Bearer wrong"}
    assert upload(workflow, "a.txt", b"x").status_code == 401
    assert not list(server.data_dir.glob("files/*"))


def test_a_long_upload_that_is_refused_at_once_is_told_why(server):
    """gRPC's client may lose a status that arrives while it is writing."""
    file, headers = {"file": ("a.txt", b"x" * 8_000_000)}, {"Authorization": "Bearer wrong"}
    assert {server.http.post("/v1/files/upload", files=file, headers=headers).status_code for _ in range(20)} == {401}


def test_files_get_new_links_when_their_run_resumes_or_is_forked(server):
    def expiry(file):
        assert server.http.get(file["url"]).status_code == 200
        return int(parse_qs(urlsplit(file["url"]).query)["expires"][0])

    with Web(lambda exchange: exchange.reply(200, PNG, content_type="image/png")) as site:
        nodes = start(doc="file", fake="json_object"), http(site.url), form()
        last = end(doc="start.doc", fake="start.fake", got="http.files")
        workflow = server.add(app(*nodes, last, edges="start>http http>form form:yes>end"))
        theirs = upload(workflow, "b.txt", b"b", user="another").json()["id"]
        fake = {"dify_model_identity": "__dify__file__", "related_id": theirs, "url": "none"}
        paused = workflow.run(inputs={"doc": uploaded(workflow, "a.txt", b"a"), "fake": fake})
    first = expiry(paused.node("http")["outputs"]["files"][0])
    time.sleep(1)  # Links expire at whole seconds.
    workflow.submit(paused.tokens[0], note="ok")
    resumed = workflow.ending(paused.run_id).outputs
    fork = server.admin("POST", f"/runs/{paused.run_id}/fork", json={"at": "end"}).json()
    for outputs in resumed, workflow.ending(fork["run_id"]).outputs:
        assert min(expiry(outputs["doc"]), expiry(outputs["got"][0])) > first
        assert outputs["fake"] == fake


def test_a_conversation_renews_the_links_of_its_own_files_and_no_others(server):
    keep = assigner(("conversation.mine", "over-write", ("start", "mine")))
    nodes = start(mine="file", theirs="json_object"), keep, answer("{{#conversation.mine.url#}}")
    talker = server.add(chat(*nodes, conversation_variables=[variable("mine", "object", {})]))
    other = server.add(app(start(doc="file"), end(doc="start.doc")))
    theirs = other.run(inputs={"doc": uploaded(other, "b.txt", b"b")}).outputs["doc"]
    front, inputs = Front(talker), {"mine": uploaded(talker, "a.txt", b"a"), "theirs": theirs}
    conversation, _ = front.say("hi", inputs=inputs)
    time.sleep(1)  # Links expire at whole seconds.
    (message,) = front.list("/messages", conversation_id=conversation)
    (kept,) = front.list(f"/conversations/{conversation}/variables", "value")
    for shown in message["inputs"], *front.list("/conversations", "inputs"):
        assert shown["theirs"] == theirs
        for url in shown["mine"]["url"], json.loads(kept)["url"]:
            assert url != message["answer"]
            assert server.http.get(url).content == b"a"
