import json
import shutil
from pathlib import Path

from tests.support.front import Front
from tests.support.server import App, Server, eventually

STORED = Path(__file__).parents[1] / "durability" / "stored" / "format-1"


def test_what_the_first_format_stored_is_listed_found_and_deleted(tmp_path, model, request):
    server = Server(tmp_path, {"TAILRACE_MODEL_BASE_URL": model.base_url})
    shutil.copytree(STORED, server.data_dir)
    request.addfinalizer(server.start().stop)
    runs = json.loads((STORED / "runs.json").read_text())
    front = Front(App(server, runs["finished"]))

    assert front.list("/conversations", "name", sort_by="created_at") == ["Fetch", "Carry"]
    (log,) = eventually(
        lambda: front.list("/workflows/logs", keyword="thanks", created_by_end_user_session_id="tester")
    )
    assert log["id"] == runs["finished"]["run"]
    assert front.ok("GET", f"/end-users/{log['created_by_end_user']['id']}")["session_id"] == "tester"
    finished, paused = front.list("/conversations", "id", sort_by="created_at")
    (message,) = front.list("/messages", conversation_id=finished)
    assert (message["answer"], message["total_tokens"]) == ("Fetched. Thanks. - Fetch", 15)
    assert front.list("/messages", "status", conversation_id=paused) == ["paused"]
    front.ok("DELETE", f"/conversations/{paused}")
    assert front.list("/workflows/logs", "id") == [log["id"]]
