import pytest

from tailrace import events
from tailrace.executions import Outcome
from tests.support.apps import (
    answer,
    app,
    assigner,
    chat,
    condition,
    end,
    if_else,
    inside,
    iteration,
    llm,
    loop,
    node,
    start,
    template,
)
from tests.support.core import run

ITEMS = start(d="json_object")


def each(*body, items, output="llm.text", **settings):
    nodes = ITEMS, iteration("each", "start.d.items", output, **settings), end(output="each.output")
    return run(app(*nodes, *inside("each", *body), edges="start>each each>end"), d={"items": items})


def test_parallel_rounds_are_bounded_and_keep_their_order():
    turn = each(llm("?"), items=list("abc"), is_parallel=True, parallel_nums=2)
    for index in 1, 2, 0:
        assert len(turn.running) <= 3
        turn.end(next(job for job in turn.running if job.round == (index,)), Outcome({"text": str(index)}))
    assert turn.settle().outputs == {"output": ["0", "1", "2"]}


@pytest.mark.parametrize(("mode", "output"), [("continue-on-error", [None, "ok"]), ("remove-abnormal-output", ["ok"])])
def test_a_failed_round_can_be_survived(mode, output):
    turn = each(llm("?"), items=[1, 2], error_handle_mode=mode).fail("llm").finish("llm", text="ok")
    assert (turn.outputs, turn.result.status) == ({"output": output}, "partial-succeeded")


def test_a_failed_round_stops_its_siblings_and_starts_no_more():
    turn = each(llm("?"), items=[1, 2, 3], is_parallel=True, parallel_nums=2).fail("llm")
    assert [event.status for event in turn.of(events.NodeFinished)] == ["succeeded", "failed", "stopped", "failed"]
    assert turn.result.error == "broken"


@pytest.mark.parametrize(("flatten", "output"), [(True, [1, [2]]), (False, [[1], None, [[2]]])])
def test_lists_are_joined_one_level_deep(flatten, output):
    assert each(items=[[1], None, [[2]]], output="each.item", flatten_output=flatten).outputs == {"output": output}


def test_an_empty_input_gives_nothing_and_text_fails():
    assert each(llm("?"), items=None).outputs == {"output": []}
    assert "start.d.items is of the type string" in each(llm("?"), items="abc").result.error


def counting(*body, edges="", **settings):
    count = assigner(("loop.n", "+=", 1))
    nodes = start(), loop("loop", n=0, **settings), end(n="loop.n"), *inside("loop", count, *body)
    turn = run(app(*nodes, edges=f"start>loop loop>end {edges}"))
    finished = next(event for event in turn.of(events.NodeFinished) if event.execution.node.id == "loop")
    return turn.outputs["n"], finished.outcome.details["completed_reason"]


def test_why_a_loop_ended():
    assert counting(loop_count=3) == (3, "loop_completed")
    assert counting(break_conditions=[condition("loop.n", "≥", "2")]) == (2, "loop_break")
    assert counting(break_conditions=[condition("loop.n", "=", "0")]) == (0, "loop_break")
    leave = if_else(condition("loop.n", "=", "4")), node("exit", "loop-end")
    assert counting(*leave, edges="assign>if if:true>exit") == (4, "loop_break")


def test_nested_containers_stream_each_round():
    body = inside("loop", assigner(("loop.n", "+=", 1)), answer("{{#each.item#}}{{#loop.n#}} ", id="say"))
    nodes = ITEMS, iteration("each", "start.d.items", "loop.n"), *inside("each", loop("loop", n=0, loop_count=2)), *body
    turn = run(
        chat(*nodes, answer("{{#each.output#}}"), edges="start>each each>answer assign>say"), d={"items": ["a", "b"]}
    )
    assert turn.text == "a1 a2 b1 b2 - 2\n- 2"


def test_a_failed_round_does_not_hold_up_later_answers():
    body = inside("each", llm("?"), answer("[{{#llm.text#}}]", id="say"))
    nodes = ITEMS, iteration("each", "start.d.items", "llm.text", error_handle_mode="continue-on-error"), answer("end")
    turn = run(chat(*nodes, *body, edges="start>each each>answer llm>say"), d={"items": [1, 2]})
    assert turn.fail("llm").finish("llm", text="two").text == "[[two]end"


def test_a_round_leaves_nothing_behind():
    turn = each(template("{{ x }}", x="each.item"), items=list(range(50)), output="template.output")
    assert turn.outputs["output"][-1] == "49"
    assert "template" not in turn.fold.scheduler.scope.owners
