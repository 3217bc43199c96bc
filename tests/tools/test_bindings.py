import json

from tests.support.agents import packaged_app
from tests.support.apps import app, end, start, tool_node, variable
from tests.support.server import run_command

CHILD = app(start(word="text-input"), end(word="start.word"))
PARENT = app(
    start(),
    tool_node("theirs", "x", provider_type="workflow", word="{{#env.REGION#}}"),
    end(word="tool.word", key="env.KEY"),
    environment_variables=[variable("KEY", "secret", ""), variable("REGION", "string", "north")],
    name="Desk",
)


def bind(server, bound, kind, name, value):
    return server.admin("POST", f"/apps/{bound.id}/bindings", json={"kind": kind, "name": name, "value": value})


def test_bindings_meet_needs_and_outlast_versions(server):
    parent = server.add(PARENT)
    fixes = {need["kind"]: need["fix"] for need in parent.needs}
    assert f"`tailrace bind {parent.id} secret KEY VALUE`" in fixes["secret"]
    assert '`"workflow:theirs" = "SOURCE"` under [apps."Desk".tools]' in fixes["tool"]
    assert "It names: secret KEY; secret REGION; tool workflow:theirs" in bind(server, parent, "secret", "K", "x").text
    server.put_source("ours", "app", CHILD)
    bind(server, parent, "tool", "workflow:theirs", "ours")
    assert bind(server, parent, "secret", "KEY", "first-secret").json()["needs"] == []
    server.admin("POST", f"/apps/{parent.id}/versions", PARENT)
    events = parent.run()
    assert events.outputs == {"word": "north", "key": "******"}
    assert [need["name"] for need in bind(server, parent, "secret", "KEY", "").json()["needs"]] == ["KEY"]
    assert "first-secret" not in json.dumps(parent.follow(events.run_id))
    assert not any(b"first-secret" in path.read_bytes() for path in server.data_dir.glob("*.db*"))
    assert server.add(PARENT).needs  # Another app of the same file gets none of them.


def test_an_agent_gets_the_skill_that_its_export_left_out(server, model):
    agent = server.add(packaged_app(config_skills=[{"name": "tone"}], prompt={"system_prompt": "Use [§skill:tone§]."}))
    assert bind(server, agent, "asset", "tone", "Be brief.").json()["needs"] == []
    agent.run(query="hi")
    assert "Be brief." in model.prompts[0][0][1]


def test_a_change_in_the_settings_makes_a_version(serve):
    server = serve()
    server.put_source("ours", "app", CHILD)
    parent = server.add(PARENT)
    server.stop()
    toml = '[apps.Desk]\ntools = {"workflow:theirs" = "ours"}\nsecrets = {KEY = {env = "DESK_KEY"}}'
    (server.folder / "tailrace.toml").write_text(toml)
    server.environment["DESK_KEY"] = "from-the-environment"
    assert server.start().admin("GET", f"/apps/{parent.id}").json()["app"]["version"] == 2
    assert parent.run().outputs["key"] == "******"


def test_a_file_runs_with_the_tools_that_were_added_without_a_server(tmp_path):
    def tailrace(*arguments):
        done = run_command(tmp_path, *arguments, TAILRACE_PORT=1)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "parent.yml").write_bytes(PARENT)
    (tmp_path / "child.yml").write_bytes(CHILD)
    toml = '[apps.Desk.secrets]\nKEY = "a-secret"\n[tools.sources.stated]\nkind = "app"\nfile = "child.yml"'
    (tmp_path / "tailrace.toml").write_text(toml)
    assert "word?" in tailrace("tools", "add", "app", "theirs", "child.yml")
    assert json.loads(tailrace("run", "parent.yml"))["word"] == "north"
    assert json.loads(tailrace("tools", "try", "stated", "x", "-i", "word=up"))["word"] == "up"
