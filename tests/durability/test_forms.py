import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.apps import answer, app, assigner, chat, end, form, inside, iteration, llm, start, variable
from tests.support.server import USER, Events, events_of, eventually, until

REVIEW = app(
    start(x="paragraph"),
    form("Ship {{#start.x#}}? {{#$output.note#}}"),
    end(text="form.__rendered_content"),
    edges="start>form form:yes>end",
)


def test_a_form_pauses_and_its_answer_resumes(server):
    review = server.add(REVIEW)
    first = review.run(inputs={"x": "{{#$output.note#}}"})
    assert first.names[-2:] == ["human_input_required", "workflow_paused"]
    (token,) = first.tokens
    assert review.status(first.run_id) == "paused"
    assert [action["id"] for action in review.get(f"/v1/form/human_input/{token}").json()["user_actions"]] == [
        "yes",
        "no",
    ]
    assert review.submit(token, "maybe").json()["code"] == "invalid_form_data"
    assert server.add(REVIEW).submit(token).status_code == 404

    with server.http.stream(
        "GET", f"/v1/workflow/{first.run_id}/events?user={USER}", headers=review.headers
    ) as waiting:
        assert review.submit(token, note="fine").json() == {}
        rest = Events(events_of(waiting))
    assert rest.names[:2] == ["workflow_started", "human_input_form_filled"]
    assert rest.outputs == {"text": "Ship {{#$output.note#}}? fine"}
    assert review.follow(first.run_id) == first + rest
    assert review.follow(first.run_id, after="").names == ["workflow_finished"]
    assert review.submit(token).json()["code"] == "human_input_form_submitted"


def test_a_blocking_call_returns_at_the_pause(server):
    data = server.add(REVIEW).post().json()["data"]
    assert (data["status"], data["paused_nodes"], data["reasons"][0]["form_content"]) == (
        "paused",
        ["form"],
        "Ship ? {{#$output.note#}}",
    )


def test_a_form_is_accepted_once(server):
    review = server.add(REVIEW)
    first = review.run()
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda index: review.submit(first.tokens[0], note=str(index)).status_code, range(8)))
    assert sorted(statuses) == [200, *[412] * 7]
    assert review.ending(first.run_id).outputs == {"text": f"Ship ? {statuses.index(200)}"}


def test_defaults_options_and_a_reviewers_file(server):
    fields = [
        {
            "type": "paragraph",
            "output_variable_name": "a",
            "default": {"type": "variable", "selector": ["start", "d", "a"]},
        },
        {"type": "paragraph", "output_variable_name": "b", "default": {"type": "constant", "value": "usual"}},
        {
            "type": "select",
            "output_variable_name": "c",
            "option_source": {"type": "variable", "selector": ["start", "d", "c"]},
        },
        {"type": "file", "output_variable_name": "doc", "allowed_file_types": ["document"]},
    ]
    read = {"id": "read", "data": {"type": "document-extractor", "variable_selector": ["form", "doc"]}}
    outputs = end(a="form.a", b="form.b", c="form.c", text="read.text")
    review = server.add(
        app(start(d="json_object"), form(inputs=fields), read, outputs, edges="start>form form:yes>read read>end")
    )
    first = review.run(inputs={"d": {"a": 7, "c": ["S", "M"]}})
    assert first.data("human_input_required")[0]["resolved_default_values"] == {"a": "7"}
    upload = server.http.post(
        "/v1/files/upload", files={"file": ("a.txt", b"signed")}, data={"user": "boss"}, headers=review.headers
    )
    doc = {"upload_file_id": upload.json()["id"]}
    assert "one of ['S', 'M']" in review.submit(first.tokens[0], user="boss", c="XL", doc=doc).json()["message"]
    assert review.submit(first.tokens[0], user="boss", c="M", doc=doc).status_code == 200
    assert review.ending(first.run_id).outputs == {"a": "7", "b": "usual", "c": "M", "text": "signed"}


def test_other_branches_go_on_and_a_form_can_be_answered_meanwhile(server, model):
    answered = threading.Event()
    model.script([answered, "late"])
    both = server.add(
        app(
            start(),
            form(),
            llm("?"),
            end(note="form.note", text="llm.text"),
            edges="start>form start>llm form:yes>end llm>end",
        )
    )
    with both.stream() as stream:
        assert both.submit(until(stream, "human_input_required").tokens[0], note="early").status_code == 200
        answered.set()
        rest = Events(stream)
    assert (rest.outputs, "workflow_paused" in rest.names) == ({"note": "early", "text": "late"}, False)


def test_several_forms_at_once_in_an_iteration(server):
    each = iteration("each", "start.d.items", "form.note", is_parallel=True)
    review = server.add(
        app(
            start(d="json_object"), each, *inside("each", form()), end(notes="each.output"), edges="start>each each>end"
        )
    )
    first = review.run(inputs={"d": {"items": [1, 2, 3]}})
    for index in 2, 0, 1:
        assert review.submit(first.tokens[index], note=str(index)).status_code == 200
    assert review.ending(first.run_id).outputs == {"notes": ["0", "1", "2"]}


def test_a_paused_turn_blocks_no_other_and_resumes_with_the_variables_anew(server):
    log = assigner(("conversation.log", "append", ("form", "note")))
    nodes = start(), form(), log, answer("{{#sys.dialogue_count#}}: {{#conversation.log#}}")
    variables = [variable("log", "array[string]", [])]
    bot = server.add(chat(*nodes, edges="start>form form:yes>assign assign>answer", conversation_variables=variables))
    first = bot.run(query="one")
    second = bot.run(query="two", conversation_id=first[0]["conversation_id"])
    for turn, note, text in (second, "b", "2: - b"), (first, "a", "1: - b\n- a"):
        bot.submit(turn.tokens[0], note=note)
        assert bot.ending(turn.run_id).text == text
    third = bot.run(query="three", conversation_id=first[0]["conversation_id"])
    bot.submit(third.tokens[0], note="c")
    assert bot.ending(third.run_id).text == "3: - b\n- a\n- c"


def test_forms_and_their_time_outs_outlast_a_crash(serve):
    server = serve()
    review = server.add(REVIEW)
    brief = server.add(
        app(
            start(),
            form(timeout=1, timeout_unit="second"),
            end(late="sys.user_id"),
            edges="start>form form:__timeout>end",
        )
    )
    waiting, expiring = review.run(), brief.run()
    server.stop(signal.SIGKILL)
    server.start()
    eventually(lambda: brief.status(expiring.run_id) == "succeeded")
    ending = brief.ending(expiring.run_id)
    assert (ending.outputs, ending.names.count("human_input_form_timeout")) == ({"late": USER}, 1)
    assert brief.submit(expiring.tokens[0]).json()["code"] == "human_input_form_expired"
    review.submit(waiting.tokens[0], note="still here")
    assert review.ending(waiting.run_id).outputs == {"text": "Ship ? still here"}


def test_a_quota_can_pause_for_approval(serve, model):
    server = serve('[quota]\ntokens_per_run = 20\nwhen_passed = "pause"')
    workflow = server.add(app(start(), *(llm("?", id=f"m{index}") for index in range(4)), end()))
    first = workflow.run()
    assert "quota of 20 tokens" in first.data("workflow_paused")[0]["reasons"][0]["message"]
    for calls, status in (3, "paused"), (4, "succeeded"):
        assert server.admin("POST", f"/runs/{first.run_id}/approve").status_code == 200
        eventually(lambda status=status: workflow.status(first.run_id) == status)
        assert len(model.requests) == calls
    assert server.admin("POST", f"/runs/{first.run_id}/approve").status_code == 400


def test_a_forms_default_keeps_its_secret(server, model):
    field = {"output_variable_name": "note", "default": {"type": "variable", "selector": ["env", "KEY"]}}
    nodes, secrets = (
        (start(), form(inputs=[field]), llm("{{#form.note#}}"), end()),
        [variable("KEY", "secret", "hunter2")],
    )
    added = server.add(app(*nodes, edges="start>form form:yes>llm llm>end", environment_variables=secrets))
    paused = added.run()

    added.submit(paused.tokens[0])

    assert "hunter2" not in str(added.ending(paused.run_id))
    assert model.prompts == [[("user", "hunter2")]]
