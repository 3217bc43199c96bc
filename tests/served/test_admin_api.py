import threading

from tests.support.apps import answer, app, chat, end, llm, node, start, variable
from tests.support.server import Events, until


def test_a_file_that_could_never_run_is_refused_with_its_problems(server):
    response = server.admin("POST", "/apps", app(start(), *(node(f"n{index}", "nope" * 50) for index in range(200))))
    body = response.json()
    assert (response.status_code, body["code"]) == (422, "invalid_app")
    assert body["message"].endswith("(and 199 more)")
    assert body["problems"][0].keys() == {"severity", "message", "fix", "line", "node"}


def test_a_run_with_an_unmet_need_is_refused_with_the_fix(serve):
    bare = serve(TAILRACE_MODEL_BASE_URL="").add(app(start(), llm("?"), end()))
    assert [(need["kind"], need["name"], need["node"]) for need in bare.needs] == [
        ("model", "openai/test-model", "llm")
    ]
    body = bare.post(response_mode="streaming").json()
    assert (body["status"], body["code"]) == (400, "provider_not_initialize")
    assert "OPENAI_API_KEY, or set TAILRACE_MODEL_BASE_URL" in body["message"]


def test_a_run_keeps_its_version_and_a_conversation_its_variables(server, model):
    def version(text, *variables):
        return chat(start(), llm("?"), answer("{{#llm.text#}} " + text), conversation_variables=list(variables))

    bot, updated = server.add(version("one", variable("a", "string", "old"))), threading.Event()
    model.script(["x", updated])
    with bot.stream(query="hi") as stream:
        early = until(stream, "message")
        second = version(
            "{{#conversation.a#}} {{#conversation.b#}}", variable("a", "string", "new"), variable("b", "number", 2)
        )
        assert server.admin("POST", f"/apps/{bot.id}/versions", second).json()["version"]["number"] == 2
        updated.set()
        assert Events([*early, *stream]).text == "x one"
    assert bot.run(query="hi", conversation_id=early[0]["conversation_id"]).text == "? old 2"
    first_id = server.admin("GET", f"/apps/{bot.id}").json()["versions"][0]["id"]
    assert bot.run(query="hi", workflow_id=first_id).text == "? one"
    assert server.add(version("")).post(query="hi", workflow_id=first_id).status_code == 404
    assert server.admin("POST", f"/apps/{bot.id}/versions", app(start())).status_code == 422


def test_a_revoked_key_stops_working_at_once_and_no_key_is_stored(server):
    workflow = server.add(app(start(), end()))
    (first,) = server.admin("GET", f"/apps/{workflow.id}/keys").json()["keys"]
    second = server.admin("POST", f"/apps/{workflow.id}/keys").json()["api_key"]
    assert workflow.post().status_code == 200
    assert server.admin("DELETE", f"/apps/{workflow.id}/keys/{first['id']}").status_code == 200
    assert workflow.post().status_code == 401
    assert workflow.post(headers={"Authorization": f"Bearer {second}"}).status_code == 200
    assert not any(second.encode() in path.read_bytes() for path in server.data_dir.glob("tailrace.db*"))


def test_javascript_that_does_not_parse_is_a_warning(server):
    sources = {"good": "function main() { return {} }", "bad": "function main( {"}
    nodes = [node(name, "code", code_language="javascript", code=source) for name, source in sources.items()]

    created = server.admin("POST", "/apps", app(start(), *nodes, end())).json()

    assert [problem["node"] for problem in created["problems"] if "does not parse" in problem["message"]] == ["bad"]
