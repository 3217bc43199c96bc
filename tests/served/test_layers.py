import json
import threading

from tests.support.apps import answer, app, assigner, chat, end, inside, llm, loop, start, template, variable
from tests.support.server import eventually, until

THREE_CALLS = app(start(), llm("?", id="a"), llm("?", id="b"), llm("?", id="c"), end())


def test_limits(serve, model):
    server = serve("[limits]\nsteps = 50\nrun_seconds = 0.5\nvalue_bytes = 10000\nrequest_bytes = 100000")
    endless = server.add(app(start(), loop("loop", n=0, loop_count=10**12), edges="start>loop"))
    assert "limit of 50 steps" in endless.run().error

    never = threading.Event()
    model.script([never])
    stalled = server.add(THREE_CALLS).run()
    never.set()
    assert "time limit of 0.5 s" in stalled.error
    assert stalled.node("a")["status"] == "stopped"

    double = inside("loop", assigner(("conversation.xs", "extend", ("conversation", "xs"))))
    variables = [variable("xs", "array[number]", [1])]
    growing = server.add(
        chat(start(), loop("loop", n=0, loop_count=40), *double, edges="start>loop", conversation_variables=variables)
    )
    assert "xs would be larger than 10,000 bytes" in growing.run(query="go").error
    assert (
        "limits.value_bytes"
        in server.add(chat(start(), template("{{ q }}" * 20, q="sys.query"))).run(query="x" * 600).error
    )
    assert growing.post(query="x" * 100_000).status_code == 413


def test_quotas_for_a_run_and_for_an_app_across_a_restart(serve, model):
    server = serve("[quota]\ntokens_per_run = 20\n[apps.test.quota]\ntokens_per_app = 40")
    workflow = server.add(THREE_CALLS)
    assert "quota.tokens_per_run" in workflow.run().error
    assert len(model.requests) == 2
    server.stop()
    server.start()
    assert "quota.tokens_per_app" in workflow.run().error
    assert (workflow.post().status_code, len(model.requests)) == (429, 3)
    assert server.add(app(start(), llm("?"), end(), name="other")).run().outputs == {}


def test_an_apps_quota_counts_what_was_spent_before_a_crash(serve, model):
    server, held = serve("[quota]\ntokens_per_app = 20"), threading.Event()
    model.script(["one"], [held], ["two"])
    with (workflow := server.add(THREE_CALLS)).stream() as events:
        until(events, "node_finished")
        run_id = until(events, "node_finished").run_id
        eventually(lambda: len(model.requests) == 2)
    server.kill("graph-engine")
    held.set()
    assert "quota.tokens_per_app" in workflow.ending(run_id).error
    assert len(model.requests) == 3


def test_a_cost_quota_needs_a_price(serve, model):
    server = serve("[quota]\ncost_per_run = 0.02\n[models.priced]\ninput_price = 1000\noutput_price = 1000")
    assert [need["kind"] for need in server.add(THREE_CALLS).needs] == ["price"]
    assert "quota of $0.02" in server.add(THREE_CALLS.replace(b"test-model", b"priced")).run().error


LAYERS = """
from tailrace.layers import Layer

class Outer(Layer):
    def note(self, text):
        with open("hooks.txt", "a") as file:
            print(type(self).__name__, text, file=file)
    def before_run(self): self.note("run")
    def after_run(self, result): self.note(result.status)
    def before_node(self, execution): self.note(f"> {execution.node.id}")
    def after_node(self, execution, outcome): self.note(f"< {execution.node.id}")

class Inner(Outer):
    def before_node(self, execution):
        super().before_node(execution)
        if execution.node.id == "end":
            raise RuntimeError("not allowed")
"""


def test_installed_layers_nest_and_one_that_raises_fails_the_run(serve, tmp_path):
    (tmp_path / "guards.py").write_text(LAYERS)
    (info := tmp_path / "guards-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: guards\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tailrace.layers]\nb = guards:Inner\na = guards:Outer\n")
    server = serve(PYTHONPATH=tmp_path)
    assert "not allowed" in server.add(app(start(), end())).run().error
    nodes = [
        line for id in ("start", "end") for line in (f"Outer > {id}", f"Inner > {id}", f"Inner < {id}", f"Outer < {id}")
    ]
    assert (server.folder / "hooks.txt").read_text().splitlines() == [
        "Outer run",
        "Inner run",
        *nodes,
        "Inner failed",
        "Outer failed",
    ]


def test_a_secret_reaches_the_model_and_nothing_else(serve, model):
    secret, server = "s3cr3t-planted-value", serve(TAILRACE_LOG_LEVEL="debug")
    keep = assigner(("conversation.kept", "over-write", ("env", "key")))
    variables = {
        "environment_variables": [variable("key", "secret", secret)],
        "conversation_variables": [variable("kept", "string", "")],
    }
    bot = server.add(chat(start(), keep, llm("{{#conversation.kept#}}"), answer("{{#llm.text#}}"), **variables))
    model.script(["It is s3c", "r3t-pla", "nted-value, s"])
    events = bot.run(query="marker-of-the-query")
    assert model.prompts == [[("user", secret)]]
    assert events.text == events.outputs["answer"] == "It is ******, s"
    assert bot.follow(events[0]["task_id"]) == events
    assert "NodeFinished llm" in server.log.read_text()
    assert "s3c" not in str(events) + server.log.read_text()
    stored = b"".join(path.read_bytes() for path in server.data_dir.iterdir() if path.is_file())
    assert b"s3cr3t" not in stored
    assert b"marker-of-the-query" not in stored


def test_fixed_limits_refuse_a_request_and_the_next_is_served(server):
    workflow = server.add(app(start(d="json_object", docs="file-list"), end()))
    deep = {"d": json.loads('{"a":' * 101 + "1" + "}" * 101)}
    for words, body in {
        "100 levels": {"inputs": deep},
        "100 files": {"inputs": {"docs": [{"upload_file_id": "x"}] * 101}},
        "255": {"user": "u" * 256},
    }.items():
        refusal = workflow.post(**body)
        assert (refusal.status_code, words in refusal.text) == (400, True), refusal.text
    assert workflow.run().outputs == {}
