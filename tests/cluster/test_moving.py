import shutil
import subprocess

from tests.support.apps import answer, app, chat, end, form, llm, node, start, tool_node, variable
from tests.support.cluster import Cluster
from tests.support.front import Front
from tests.support.knowledge import Datasets
from tests.support.server import COMMAND, USER, clean_environment


def test_an_installation_moves_whole(serve, tmp_path, backends, model):
    server = serve(TAILRACE_DATABASE_URL="")
    server.put_source("echo", "app", app(start(text="paragraph"), end(text="start.text")))
    read = node("read", "document-extractor", variable_selector=["start", "file"])
    echo = tool_node("echo", "echo", provider_type="workflow", text="{{#read.text#}} {{#form.note#}}")
    nodes, edges = (
        (start(file="file"), form(), read, echo, end(json="tool.json")),
        "start>form form:yes>read read>tool tool>end",
    )
    reader = server.add(app(*nodes, edges=edges, environment_variables=[variable("KEY", "secret", "hunter2-hunter2")]))
    files = {"file": ("a.txt", b"stored")}
    upload = server.http.post("/v1/files/upload", files=files, data={"user": USER}, headers=reader.headers).json()
    paused = reader.run(inputs={"file": {"upload_file_id": upload["id"]}})
    talker = server.add(chat(start(), llm("Talk.", memory={}), answer("{{#llm.text#}}")))
    said = talker.post(query="first").json()
    Front(talker).ok("POST", f"/messages/{said['message_id']}/feedbacks", rating="like")
    library_key = server.admin("POST", "/knowledge-keys").json()["api_key"]
    base = Datasets(server, library_key).base({"refunds": "Refunds take five days.", "post": "Parcels ship on Monday."})
    for _ in range(220):  # More rows than are copied at once.
        talker.post(query="other")
    target = backends() | {"TAILRACE_ENCRYPTION_KEY": (server.data_dir / "encryption_key").read_text().strip()}

    def move(*options, **changes):
        command = [*COMMAND, "move", "--data-dir", server.data_dir, *options]
        return subprocess.run(command, env=clean_environment(**target | changes), capture_output=True, text=True)

    assert "Stop it first" in move().stderr
    server.stop()
    assert "must be the key in" in move(TAILRACE_ENCRYPTION_KEY="another").stderr
    assert "runs: 222" in move().stdout
    assert "has data already" in move().stderr
    assert move("--overwrite").returncode == 0
    shutil.rmtree(server.data_dir)

    with Cluster(tmp_path / "cluster", target, engines=1, gateways=1) as cluster:
        reader, talker = map(cluster.gateways[0].reach, (reader, talker))
        reader.submit(paused.tokens[0], note="moved")
        assert reader.ending(paused.run_id).outputs == {"json": [{"text": "stored moved"}]}
        talker.post(query="second", conversation_id=said["conversation_id"])
        assert ("assistant", "first") in model.prompts[-1]
        assert Front(talker).list("/app/feedbacks", "rating") == ["like"]
        base.api = Datasets(cluster.gateways[0], library_key)
        assert base.find("refunds") == ["Refunds take five days."]
