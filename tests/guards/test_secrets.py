"""Secrets of every kind are planted, used, and echoed by those who get them. None may be seen anywhere."""

import base64
import json
import re

import yaml

from tests.support.agents import agent, calls, tool
from tests.support.apps import answer, app, assigner, chat, end, form, http, llm, start, tool_node, variable
from tests.support.front import Front
from tests.support.server import ADMIN_TOKEN
from tests.support.web import Web

KINDS = "variable", "bound", "configured", "model", "bearer", "header", "query", "child", "mcp"
PLANTED = {kind: f"planted-{kind}-7f3a91c2" for kind in KINDS}
SECRETS = "{{#env.OWN#}} {{#env.BOUND#}} {{#env.CONFIGURED#}}"
CHILD = app(
    start(text="paragraph"),
    end(text="start.text", key="env.KEY"),
    environment_variables=[variable("KEY", "secret", PLANTED["child"])],
)
OPERATIONS = {"/refuse": {"get": {"operationId": "refuse"}}}
API = json.dumps({"openapi": "3.0.0", "info": {"title": "API", "version": "1"}, "paths": OPERATIONS}).encode()


def echo(exchange):
    exchange.reply(401 if "refuse" in exchange.path else 200, {"you_sent": f"{exchange.path} {exchange.headers}"})


def desk(url, ending="."):
    nodes = (
        start(),
        llm(SECRETS),
        http(f"{url}/echo?a={{{{#env.OWN#}}}}", headers="X-Own: {{#env.BOUND#}}"),
        tool_node("orders", "refuse", provider_type="api", id="refused"),
        tool_node("child", "any", provider_type="workflow", text=SECRETS),
        agent(tool("orders/refuse", type="api"), instruction=SECRETS),
        assigner(("conversation.kept", "over-write", ("llm", "text"))),
        form(SECRETS),
        answer("{{#llm.text#}} {{#http.body#}} {{#tool.text#}} {{#agent.text#}}" + ending),
        llm("Fail", id="failing"),
    )
    nodes[3]["data"]["error_strategy"] = "default-value"
    return chat(
        *nodes,
        name="desk",
        edges="start>llm llm>http http>refused refused>tool tool>agent agent>assign assign>form form:yes>answer "
        "answer>failing",
        conversation_variables=[variable("kept", "string", "")],
        environment_variables=[
            variable("OWN", "secret", PLANTED["variable"]),
            variable("BOUND", "string", ""),
            variable("CONFIGURED", "secret", ""),
        ],
    )


def test_no_secret_is_shown_logged_traced_exported_recorded_or_stored_in_the_clear(serve, model):
    seen, telemetry = {}, []

    def collect(exchange):
        telemetry.append(exchange.body)
        exchange.reply(200)

    with Web(echo) as web, Web(collect) as collector:
        server = serve(
            'log_level = "debug"\n[apps.desk.secrets]\nCONFIGURED = {env = "DESK_KEY"}',
            DESK_KEY=PLANTED["configured"],
            TAILRACE_MODEL_API_KEY=PLANTED["model"],
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
            OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="true",
        )

        def look(response):
            seen[f"{len(seen)} {response.request.method} {response.url.path}"] = response.content
            return response

        sent = {"bearer": PLANTED["bearer"], "headers": {"X-Key": PLANTED["header"]}, "query": {"k": PLANTED["query"]}}
        look(server.put_source("orders", "openapi", API, base_url=web.url, **sent))
        look(server.put_source("child", "app", CHILD))
        assert look(server.put_source("notes", "mcp", url=f"{web.url}/refuse", bearer=PLANTED["mcp"])).is_error
        bot = server.add(desk(web.url))
        binding = {"kind": "secret", "name": "BOUND", "value": PLANTED["bound"]}
        assert look(server.admin("POST", f"/apps/{bot.id}/bindings", json=binding)).json()["needs"] == []
        knowledge_key = server.admin("POST", "/knowledge-keys").json()["api_key"]

        def refuse_with_the_key(exchange):
            exchange.reply(401, {"error": {"message": f"Wrong: {exchange.headers['authorization']}"}})

        model.script([PLANTED["variable"][:9], PLANTED["variable"][9:]], [calls("refuse", {})], [PLANTED["bound"]])
        paused = bot.run(query="Hello")
        model.script(refuse_with_the_key)
        look(bot.submit(paused.tokens[0], note="fine"))
        events = bot.ending(paused.run_id)
        assert "Wrong" in events.error
        assert all("you_sent" in str(events.node(name)) for name in ("http", "refused", "agent"))
        seen["events"] = json.dumps([paused, events]).encode()

        model.script(refuse_with_the_key, refuse_with_the_key)
        said = {"messages": [{"role": "user", "content": "Hello"}]}
        assert "Wrong" in look(server.http.post("/v1/chat/completions", json=said, headers=bot.headers)).text
        run, conversation = events.run_id, events[0]["conversation_id"]
        for path in [
            *("/conversations", f"/conversations/{conversation}/variables", "/messages", f"/workflows/run/{run}"),
            *("/workflows/logs", "/parameters", "/info", "/models"),
        ]:
            assert look(Front(bot).call("GET", path, conversation_id=conversation)).is_success, path
        runs = server.admin("GET", "/runs").json()["runs"]
        for path in [
            *("/apps", *(f"/apps/{bot.id}{rest}" for rest in ("", "/keys", "/export", "/document")), "/runs"),
            *("/tools", "/tools/orders", "/tools/child", "/knowledge-keys", "/palette"),
            *(f"/runs/{one['id']}{rest}" for one in runs for rest in ("", "/case", "/events")),
        ]:
            assert look(server.admin("GET", path)).is_success, path
        look(server.admin("POST", "/tools/orders/try", json={"tool": "refuse"}))
        edited = desk(web.url, PLANTED["bound"] + PLANTED["variable"])
        for source in edited, edited.replace(b"value_type: secret", b"value_type: [", 1), broken(edited):
            file = {"path": "desk.yml", "source": base64.b64encode(source).decode()}
            look(server.admin("POST", "/apply", json={"files": [file], "dry_run": True}))
        look(server.http.get("/metrics", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}))
        session = server.admin("POST", "/sessions").json()["session"]
        look(server.http.get("/v1/info", headers={"Authorization": f"Bearer {session}"}))
        stored = {str(path): path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file()}
        server.stop()

    assert b"invoke_workflow desk" in b"".join(telemetry)
    seen |= stored | {"telemetry": b"".join(telemetry), "log": server.log.read_bytes()}
    secrets = PLANTED | {"key": bot.key, "knowledge": knowledge_key, "admin": ADMIN_TOKEN, "session": session}
    for name in "service_token", "metrics_token", "encryption_key":
        secrets[name] = seen.pop(str(server.data_dir / name)).decode().strip()
    assert [(kind, place) for place in seen for kind in secrets if secrets[kind].encode() in seen[place]] == []


def broken(source):
    file = yaml.safe_load(source)
    file["workflow"]["environment_variables"][0]["name"] = None
    return yaml.safe_dump(file).encode()


def test_an_old_version_is_exported_without_what_is_now_a_secret(server):
    def version(kind):
        return app(start(), end(), environment_variables=[variable("CRM", kind, PLANTED["variable"])])

    workflow = server.add(version("string"))
    server.admin("POST", f"/apps/{workflow.id}/versions", version("secret"))
    exported = server.admin("GET", f"/apps/{workflow.id}/export", params={"version": 1}).json()["source"]
    assert PLANTED["variable"] not in exported


def test_an_export_knows_credentials_as_people_write_them(server):
    texts = [
        "API_KEY=KEY",
        "curl -H 'X-Api-Key: KEY' example.com",
        "api_key: str = 'KEY'",
        "os.getenv('CRM_TOKEN', 'KEY')",
        "client_secret=KEY&grant_type=password",
        "https://chat.example.com/bot123456:KEY/send",
        "-----BEGIN PRIVATE KEY-----\nKEY\n-----END PRIVATE KEY-----",
    ]
    written = [re.sub(r"(?<!PRIVATE )\bKEY", f"Zq81hhPPw0aa77K{n}", text) for n, text in enumerate(texts)]
    harmless = "token = response_of_the_server2.json()"
    bot = server.add(chat(start(), answer("\n".join([*written, harmless]))))
    exported = server.admin("GET", f"/apps/{bot.id}/export").json()["source"]
    assert ("Zq81" in exported, harmless in exported) == (False, True)
    assert server.admin("POST", f"/apps/{bot.id}/versions", exported).json()["needs"] == []
