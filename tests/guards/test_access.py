"""Who gets in at each HTTP route and each RPC. One that is in none of these tables fails."""

import importlib
import pkgutil
import re
from fnmatch import fnmatchcase
from pathlib import Path
from unittest.mock import MagicMock

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

import tailrace
from tailrace import framing
from tailrace_gateway.service import routes_of
from tailrace_settings import Settings
from tests.support.apps import answer, app, chat, end, form, start, variable
from tests.support.front import Front, simple_app
from tests.support.server import ADMIN_TOKEN, USER

# Each credential is refused wherever it is not named. A route is METHOD PATH, and an RPC is its path.
TAKES = {
    "* /admin/v1/datasets*": {"admin", "knowledge"},
    "* /v1/datasets*": {"admin", "knowledge"},
    "* /admin/v1/review*": {"form"},
    "* /admin/v1/*": {"admin"},
    "GET /metrics": {"admin", "metrics"},
    "/tailrace.knowledge.v1.*": {"admin", "knowledge"},
    "/tailrace.admin.v1.PassService/*Review": {"form"},
    "/tailrace.admin.v1.*": {"admin"},
    "/tailrace.tools.v1.SourceService/*": {"admin"},
    "/tailrace.tools.v1.PluginService/*": {"admin"},
}
# These hold nothing of anybody's.
OPEN = [
    "GET /", "GET /console*", "GET /healthz", "GET /readyz", "GET /openapi.json", "* /v1/apps/annotation*",
    "* /v1/workspaces*", "* /v1/datasets/{rest}", "/tailrace.knowledge.v1.KnowledgeService/DescribeOperations",
]  # fmt: skip
# The URL is the credential.
SIGNED = ["GET /files/{id}/file-preview", "GET /files/{document_id}/document", "* /triggers/webhook/{token}"]
# Only services call these.
INTERNAL = [f"/tailrace.{package}.v1.*" for package in ("relay", "triggers", "agents", "sandbox", "tools")]

# What takes an app's key is given these fields. The owner is served, and each stranger finds nothing.
ANY_APP, ITS_APP, ITS_USER = (), ("app",), ("app", "user")
CHAT = {"inputs": {}, "query": "more", "conversation_id": "{ended}"}
SAID = [{"role": "user", "content": "more"}]
ASKED = {"name": "test", "arguments": {"query": "more", "conversation_id": "{ended}"}}
OF_APPS = {
    "POST /v1/workflows/run": (ANY_APP, {"inputs": {}}),
    "POST /v1/workflows/{workflow_id}/run": (ITS_APP, {"inputs": {}}),
    "POST /v1/completion-messages": (ANY_APP, {"inputs": {}}),
    "POST /v1/chat-messages": (ITS_USER, CHAT),
    "GET /v1/workflows/run/{run_id}": (ITS_USER, {}),
    "GET /v1/workflow/{run_id}/events": (ITS_USER, {"after": "0"}),
    "POST /v1/workflows/tasks/{run_id}/stop": (ITS_USER, {}),
    "POST /v1/chat-messages/{run_id}/stop": (ITS_USER, {}),
    "POST /v1/completion-messages/{run_id}/stop": (ITS_USER, {}),
    "GET /v1/form/human_input/{token}": (ITS_APP, {}),
    "POST /v1/form/human_input/{token}": (ITS_APP, {"action": "yes", "inputs": {"note": "fine"}}),
    "GET /v1/conversations": (ITS_USER, {"last_id": "{ended}"}),
    "POST /v1/conversations/{conversation_id}/name": (ITS_USER, {"name": "New"}),
    "DELETE /v1/conversations/{conversation_id}": (ITS_USER, {}),
    "GET /v1/conversations/{conversation_id}/variables": (ITS_USER, {}),
    "PUT /v1/conversations/{conversation_id}/variables/{variable_id}": (ITS_USER, {"value": "new"}),
    "GET /v1/messages": (ITS_USER, {"conversation_id": "{ended}"}),
    "GET /v1/messages/{message_id}/suggested": (ITS_USER, {}),
    "POST /v1/messages/{message_id}/feedbacks": (ITS_USER, {"rating": "dislike"}),
    "GET /v1/app/feedbacks": (ANY_APP, {}),
    "GET /v1/workflows/logs": (ANY_APP, {}),
    "GET /v1/info": (ANY_APP, {}),
    "GET /v1/parameters": (ANY_APP, {}),
    "GET /v1/meta": (ANY_APP, {}),
    "GET /v1/site": (ANY_APP, {}),
    "GET /v1/end-users/{end_user_id}": (ITS_APP, {}),
    "POST /v1/audio-to-text": (ANY_APP, {}),
    "POST /v1/text-to-audio": (ITS_USER, {"message_id": "{message_id}"}),
    "POST /v1/files/upload": (ANY_APP, {}),
    "GET /v1/files/{id}/preview": (ITS_USER, {}),
    "POST /v1/chat/completions": (ITS_USER, {"messages": SAID, "conversation_id": "{ended}"}),
    "GET /v1/models": (ANY_APP, {}),
    "GET /v1/models/{name}": (ANY_APP, {}),
    "POST /v1/mcp": (ITS_USER, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ASKED}),
    "POST /admin/v1/runs/{run_id}/stop": (ITS_USER, {}),
    "StartRun": (ITS_USER, {"query": "more", "conversation_id": "{ended}"}),
    "FollowRun": (ITS_USER, {"run_id": "{run_id}", "after": "0"}),
    "GetRun": (ITS_USER, {"run_id": "{run_id}"}),
    "StopRun": (ITS_USER, {"run_id": "{run_id}"}),
    "GetForm": (ITS_APP, {"token": "{token}"}),
    "SubmitForm": (ITS_APP, {"token": "{token}", "action": "yes", "inputs_json": '{"note": "fine"}'}),
    "UploadFile": (ANY_APP, {}),
    "DownloadFile": (ITS_USER, {"id": "{id}"}),
    "ListConversations": (ITS_USER, {"last_id": "{ended}"}),
    "RenameConversation": (ITS_USER, {"conversation_id": "{ended}", "name": "New"}),
    "DeleteConversation": (ITS_USER, {"conversation_id": "{ended}"}),
    "ListVariables": (ITS_USER, {"conversation_id": "{ended}"}),
    "SetVariable": (ITS_USER, {"conversation_id": "{ended}", "variable_id": "{variable_id}", "value_json": '"new"'}),
    "ListMessages": (ITS_USER, {"conversation_id": "{ended}"}),
    "SuggestQuestions": (ITS_USER, {"message_id": "{message_id}"}),
    "RateMessage": (ITS_USER, {"message_id": "{message_id}", "rating": "dislike"}),
    "ListFeedback": (ANY_APP, {}),
    "ListLogs": (ANY_APP, {}),
    "GetProfile": (ANY_APP, {}),
    "GetEndUser": (ITS_APP, {"id": "{end_user_id}"}),
    "DescribeApp": (ANY_APP, {}),
    "Transcribe": (ANY_APP, {}),
    "Speak": (ITS_USER, {"message_id": "{message_id}"}),
}
# The admin token does for any run what its app's key does.
ALSO_ADMIN = ["*/{run_id}*", "*/form/human_input/*", "*/FollowRun", "*/GetRun", "*/StopRun", "*Form"]

PRIVATE = "the owner's own words"
STATUSES = {"OK": 200, "UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "NOT_FOUND": 404, "UNIMPLEMENTED": 501}
FEATURES = {"text_to_speech": {"enabled": True}}
DESK = chat(
    start(),
    form("{{#sys.query#}}"),
    answer("{{#sys.query#}}"),
    edges="start>form form:yes>answer",
    conversation_variables=[variable("note", "string", "")],
    features=FEATURES,
)


def all_rpcs():
    protos = [one.name for one in pkgutil.walk_packages(tailrace.__path__, "tailrace.") if one.name.endswith("_pb2")]
    files = [importlib.import_module(name).DESCRIPTOR for name in protos]
    services = [service for file in files for service in file.services_by_name.values()]
    return {f"/{service.full_name}/{method.name}": method for service in services for method in service.methods}


def all_routes():
    routes = routes_of(MagicMock(), Settings(service_token="unused"))  # No call is made.
    # Any other method at this path only answers 501.
    routes = [route for route in routes if route.include_in_schema or route.path != "/v1/datasets"]
    return sorted({f"{method} {route.path_format}" for route in routes for method in route.methods - {"HEAD"}})


RPCS, ROUTES = all_rpcs(), all_routes()


def fits(door, patterns):
    return next((pattern for pattern in patterns if fnmatchcase(door, pattern)), None)


def row_of(door):
    """A gRPC-Web route has the row of its RPC."""
    return OF_APPS.get(door.rpartition("/")[2] if "/tailrace." in door else door)


class Doors:
    """Knocks in the same way at a route, an RPC or an RPC's gRPC-Web route, and gives a status and the reply."""

    def __init__(self, server, channel):
        self.server, self.channel = server, channel

    def knock(self, door, token, fields=None, ids=None, user=USER):
        ids, headers = ids or {}, {"authorization": f"Bearer {token}"} if token else {}
        fields = filled({"user": user, **(fields or {})}, ids)
        method, _, path = door.rpartition(" ")
        if path not in RPCS:
            return self._http(method, re.sub(r"\{(\w+)\}", lambda name: ids.get(name[1], "1"), path), headers, fields)
        takes = RPCS[path].input_type
        known = {name: value for name, value in fields.items() if name in takes.fields_by_name}
        request = GetMessageClass(takes)(**known).SerializeToString()
        return self._grpc_web(path, headers, request) if method else self._grpc(path, headers, request)

    def _http(self, method, path, headers, fields):
        fields = {} if path.startswith("/admin/") and not path.endswith("/stop") else fields
        body = {"params": fields} if method == "GET" else {"json": fields}
        if re.search("(upload|to-text|by.file)$", path):
            body = {"data": fields, "files": {"file": ("a.wav", b"sound")}}
        if path == "/v1/mcp":
            body["params"] = {"user": fields.pop("user")}
        headers |= {"accept": "application/json, text/event-stream"}
        response = self.server.http.request(method, path, headers=headers, **body)
        return 404 if "Conversation Not Exists" in response.text else response.status_code, response.text

    def _grpc(self, path, headers, request):
        try:
            replies = self.channel.stream_stream(path)(iter([request]), metadata=tuple(headers.items()), timeout=60)
            return 200, b"".join(replies).decode(errors="replace")
        except grpc.RpcError as error:
            return STATUSES.get(error.code().name, 400), error.details()

    def _grpc_web(self, path, headers, request):
        reply = self.server.http.post(path, content=framing.frame(request), headers=headers).text
        number = int(re.findall(r"grpc-status: ?(\d+)", reply)[-1])
        return STATUSES.get(next(code.name for code in grpc.StatusCode if code.value[0] == number), 400), reply


def filled(value, ids):
    if isinstance(value, dict):
        return {name: filled(item, ids) for name, item in value.items()}
    return ids.get(value.strip("{}"), value) if isinstance(value, str) and value.startswith("{") else value


class Belongings:
    """A user's conversation that has ended, another that waits for a form, and a file."""

    def __init__(self, owner):
        self.front = front = Front(owner)
        first, waiting = owner.run(query=PRIVATE, auto_generate_name=False), owner.run(query=PRIVATE)
        owner.submit(first.tokens[0], note="fine")
        ended, file = owner.ending(first.run_id)[0], front.upload("/files/upload", "a.txt", PRIVATE, "").json()
        front.ok("POST", f"/messages/{first.run_id}/feedbacks", rating="like", content=PRIVATE)
        self.ids = {
            **dict.fromkeys(("ended", "conversation_id"), ended["conversation_id"]),
            "message_id": first.run_id,
            "workflow_id": ended["data"]["workflow_id"],
            "variable_id": front.list(f"/conversations/{ended['conversation_id']}/variables", "id")[0],
            "run_id": waiting.run_id,
            "token": waiting.tokens[0],
            "id": file["id"],
            "end_user_id": file["created_by"],
        }

    def state(self):
        front, ended = self.front, self.ids["ended"]
        messages = front.list("/messages", "feedback", conversation_id=ended)
        names = front.list("/conversations", "name", limit=2)
        return front.app.status(self.ids["run_id"]), messages, names, front.list(f"/conversations/{ended}/variables")


@pytest.fixture(scope="module")
def doors(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        yield Doors(server, channel)


@pytest.fixture(scope="module")
def credentials(server):
    desk = server.add(DESK)
    revoked = server.admin("POST", f"/apps/{desk.id}/keys").json()
    server.admin("DELETE", f"/apps/{desk.id}/keys/{revoked['key']['id']}")
    return {
        "none": "",
        "wrong": "app-wrong",
        "revoked": revoked["api_key"],
        "app": desk.key,
        "admin": ADMIN_TOKEN,
        "knowledge": server.admin("POST", "/knowledge-keys").json()["api_key"],
        "metrics": (server.data_dir / "metrics_token").read_text().strip(),
        "form": server.admin("POST", f"/forms/{desk.run(query='?').tokens[0]}/share").json()["form_pass"],
    }


def test_every_door_has_a_row_and_every_row_a_door():
    everything, patterns = [*ROUTES, *RPCS], [*TAKES, *OPEN, *SIGNED, *INTERNAL]
    assert [door for door in everything if not (row_of(door) or fits(door, patterns))] == []
    assert [pattern for pattern in patterns if not any(fnmatchcase(door, pattern) for door in everything)] == []
    assert OF_APPS.keys() - ROUTES - {method.name for method in RPCS.values()} == set()


def test_a_door_opens_to_no_credential_but_its_own(doors, credentials):
    let_in = []
    for door in [*ROUTES, *RPCS]:
        if fits(door, [*OPEN, *SIGNED]):
            continue
        row, takes = row_of(door), TAKES.get(fits(door, TAKES), set())
        if row or door == "GET /admin/v1/runs/{run_id}/events":  # That is FollowRun, with no user.
            takes = {"app", "admin"} if fits(door, ALSO_ADMIN) else {"app"}
        ids, refusal = {"workflow_id": "0" * 32}, 401 if takes else 501
        replies = {name: doors.knock(door, credentials[name], row and row[1], ids) for name in {*credentials} - takes}
        let_in += [(door, name, reply) for name, reply in replies.items() if reply[0] != refusal]
    assert let_in == []


def test_a_link_opens_only_with_its_signature(doors, server):
    owner = server.add(DESK)
    ids = Belongings(owner).ids | {"token": f"{owner.id}.{'0' * 32}"}
    for door in [door for door in ROUTES if fits(door, SIGNED)]:
        for fields in {}, {"expires": "9999999999", "sign": "0" * 64}:
            assert doors.knock(door, owner.key, fields, ids)[0] in (403, 404), door


def test_strangers_find_and_change_nothing(doors, server, model):
    owner, other = server.add(DESK), server.add(DESK)
    kinds = {"/workflows/run": app(start(), end()), "/completion-messages": simple_app("completion", pre_prompt="Hi")}
    runners = {f"POST /v1{path}": server.add(source).key for path, source in kinds.items()}
    belongings = Belongings(owner)
    ids, before, rows = belongings.ids, belongings.state(), [door for door in [*ROUTES, *RPCS] if row_of(door)]
    for door in rows:
        refused, fields = row_of(door)
        strangers = {"app": (runners.get(door, other.key), USER), "user": (owner.key, "another")}
        for stranger in refused or ["app"]:
            status, reply = doors.knock(door, strangers[stranger][0], fields, ids, strangers[stranger][1])
            is_silent = not refused or re.match("POST /v1/.*/stop", door)  # As Dify's clients expect of a stop.
            assert status in (200, 201, 400) if is_silent else status == 404, (door, stranger, reply)
            assert PRIVATE not in reply, (door, stranger)
    assert belongings.state() == before

    for door in [door for door in rows if row_of(door)[0]]:  # Or a row might be refused for a mistake of its own.
        model.script(lambda exchange: exchange.reply(200, b"sound", content_type="audio/mpeg"))
        is_reading = re.search("^GET|/(Get|List|Follow|Download)", door)
        status, reply = doors.knock(door, owner.key, row_of(door)[1], ids if is_reading else Belongings(owner).ids)
        assert status in (200, 204, 400), (door, reply)


def test_behind_the_engine_only_the_service_token_opens(server, credentials):
    environment = Path(f"/proc/{server.pid_of('graph-engine')}/environ").read_text()
    sockets, guarded = dict(re.findall("TAILRACE_([A-Z]+)_ADDRESS=([^\0]+)", environment)), set()
    for name, address in sockets.items():
        with grpc.insecure_channel(address) as channel:
            for rpc in [rpc for rpc in RPCS if name != "ENGINE" or (fits(rpc, INTERNAL) and not fits(rpc, TAKES))]:
                statuses = {Doors(server, channel).knock(rpc, credentials[one])[0] for one in ("none", "app", "admin")}
                assert statuses in ({401}, {501}), (name, rpc)
                guarded |= {rpc} if statuses == {401} else set()
    assert [rpc for rpc in RPCS if fits(rpc, INTERNAL) and rpc not in guarded] == []
