from tailrace import events
from tailrace.executions import Outcome
from tailrace_engine.core.entries import Recovered
from tests.support.apps import answer, app, chat, condition, end, form, if_else, llm, start, template, variable
from tests.support.core import Run, run

RETRY = {"retry_enabled": True, "max_retries": 1}


def test_fixed_text_goes_before_any_node_runs():
    assert Run(chat(start(), llm("?"), answer("Try {{#llm.text#}}."))).text == "Try "


def test_an_end_node_streams_its_outputs_with_newlines_between():
    turn = run(app(start(x="json_object"), llm("?"), end(a="llm.text", b="start.x.list")), x={"list": [1, 2]})
    assert turn.say("llm", "a", "b").finish("llm", text="ab").text == "ab\n- 1\n- 2"


def test_a_retry_takes_back_what_the_failed_attempt_said():
    turn = run(chat(start(), llm("?", retry_config=RETRY), answer("> {{#llm.text#}}")))
    turn.say("llm", "wrong").fail("llm")
    assert turn.of(events.TextReplaced) == [events.TextReplaced("> ")]
    assert turn.say("llm", "right").finish("llm", text="right").outputs["answer"] == turn.text == "> right"
    assert turn.result.status == "succeeded"


def test_a_default_value_replaces_half_a_reply():
    model = llm(
        "?", error_strategy="default-value", default_value=[{"key": "text", "type": "string", "value": "Sorry"}]
    )
    turn = run(chat(start(), model, answer("{{#llm.text#}}!"))).say("llm", "It is").fail("llm")
    assert (turn.text, turn.result.status) == ("Sorry!", "partial-succeeded")


def test_a_failed_run_keeps_its_text_and_says_no_more():
    turn = run(chat(start(), llm("?"), answer("A {{#llm.text#}} B"))).say("llm", "half").fail("llm")
    assert (turn.text, turn.result.error) == ("A half", "broken")


def test_a_failure_stops_the_other_branches():
    turn = run(app(start(), llm("?", id="a"), llm("?", id="b"), edges="start>a start>b")).fail("a")
    assert [event.status for event in turn.of(events.NodeFinished)] == ["succeeded", "failed", "stopped"]


def test_a_recovery_starts_with_the_text_that_stands():
    turn = run(chat(start(), llm("?"), answer("> {{#llm.text#}}"))).say("llm", "lost")
    turn.apply(Recovered(0))
    assert turn.events[-1] == events.TextReplaced("> ")
    assert turn.say("llm", "found").finish("llm", text="found").text == "> found"


def test_a_missing_variable_does_not_stall_the_stream():
    assert run(chat(start(), template("x"), answer("[{{#template.nope#}}{{#gone.text#}}]"))).text == "[]"


def test_inserted_text_is_not_scanned_again():
    secret = [variable("key", "string", "hidden")]
    turn = run(chat(start(), answer("{{#sys.query#}}"), environment_variables=secret), query="{{#env.key#}}")
    assert turn.text == "{{#env.key#}}"


def test_reasoning_goes_out_only_for_a_model_that_is_shown():
    turn = run(
        chat(start(), llm("?", id="a"), llm("?", id="b"), answer("{{#b.text#}}"), edges="start>a start>b b>answer")
    )
    turn.say("a", "private", reasoning=True).say("b", "public", "", reasoning=True)
    assert [(event.text, event.last) for event in turn.of(events.ReasoningChunk)] == [("public", False), ("", True)]


def test_many_optional_branches_are_no_harder_than_a_few():
    nodes, edges = [start()], ["start>if0"]
    for index in range(300):
        nodes += [if_else(condition("sys.query", "is", "hi"), id=f"if{index}"), template("x", id=f"t{index}")]
        edges += [f"if{index}:true>t{index} t{index}>if{index + 1} if{index}:false>if{index + 1}"]
    assert run(chat(*nodes, answer("done", id="if300"), edges=" ".join(edges))).text == "done"


def form_app():
    return chat(start(), form(), answer("{{#form.note#}}"), edges="start>form form:source>answer")


def test_a_filled_form_is_told_before_its_node_and_its_text():
    outputs = {"note": "fine", "__action_id": "ok", "__action_value": "OK", "__rendered_content": "Ship? fine"}
    turn = run(form_app())
    before = len(turn.events)
    turn.finish("form", **outputs)
    filled, finished, text = turn.events[before : before + 3]
    assert (filled.action_id, filled.action_title, filled.fields) == ("ok", "OK", {"note": "fine"})
    assert (text.text, finished.execution.node.id) == ("fine", "form")


def test_a_form_that_timed_out_is_told():
    turn = run(form_app())
    turn.end(turn.job("form"), Outcome(handle="__timeout"))
    assert [event.node.id for event in turn.of(events.FormTimedOut)] == ["form"]
    assert not turn.of(events.FormFilled)
