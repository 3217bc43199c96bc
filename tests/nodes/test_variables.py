"""start, assigner, aggregator, list-operator, and templates that need no sandbox."""

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_engine.nodes.jinja import Jinja
from tailrace_engine.nodes.start import InputError
from tests.support.apps import app, assigner, chat, code, end, node, start, variable
from tests.support.core import compiled, run


def checked(declared, value):
    return compiled(app(start(x=declared), end())).start.check({"x": value})["x"]


@pytest.mark.parametrize(
    ("declared", "value", "result"),
    [
        ("number", " 42 ", 42),
        ("number", "1e3", 1000.0),
        ("number", "", None),
        ({"type": "number", "default": "", "max_length": 48}, None, None),
        ({"type": "select", "options": [1, 2], "default": ""}, None, ""),
        ({"type": "paragraph", "default": "usual"}, "", ""),
        ("checkbox", "True", True),
        ("json_object", '{"a": 1}', {"a": 1}),
    ],
)
def test_inputs_as_people_type_them(declared, value, result):
    assert checked(declared, value) == result


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("number", "nan"),
        ("number", True),
        ("checkbox", "yes"),
        ("json_object", [1]),
        ("json_object", '{"a":' * 200 + "1" + "}" * 200),
        ("file", "report.pdf"),
        ({"type": "text-input", "max_length": 2}, "abc"),
        ({"type": "text-input", "required": True, "default": "d"}, None),
    ],
)
def test_a_bad_input_is_refused_by_name(declared, value):
    with pytest.raises(InputError, match="input x "):
        checked(declared, value)


def assign(*items):
    variables = [variable("n", "number", 1), variable("m", "integer", "7"), variable("xs", "array[number]", [1])]
    return run(chat(start(), assigner(*items), conversation_variables=variables))


def test_each_item_sees_the_earlier_ones():
    turn = assign(
        ("conversation.n", "+=", ("conversation", "m")),
        ("conversation.xs", "append", ("conversation", "n")),
        ("conversation.xs", "extend", ("conversation", "xs")),
        ("conversation.xs", "remove-first"),
    )
    assert turn.variable("xs") == [8, 1, 8]


@pytest.mark.parametrize(
    "item",
    [
        ("conversation.n", "/=", 0),
        ("conversation.m", "*=", 1e308),
        ("conversation.n", "append", 1),
        ("conversation.xs", "append", ("sys", "query")),
        ("conversation.nope", "set", 1),
        ("sys.query", "set", "x"),
    ],
)
def test_a_failing_item_saves_nothing(item):
    turn = assign(("conversation.n", "set", 5), item)
    assert item[0] in turn.result.error
    assert turn.variable("n") == 1


def test_an_array_with_a_null_is_assigned_as_code_gave_it():
    nodes = code("", xs="array[number]"), assigner(("conversation.xs", "over-write", ("code", "xs")))
    turn = run(chat(start(), *nodes, conversation_variables=[variable("xs", "array[number]", [])]))
    assert turn.finish("code", xs=[1, None]).variable("xs") == [1, None]


def test_an_append_journals_its_item_and_leaves_the_declared_value_alone():
    turn = assign(("conversation.xs", "append", 2))
    assert [write.value for write in turn.entries[-2].outcome.writes] == [2]
    assert turn.program.conversation_variables[2].value == [1]


def test_aggregator_groups():
    groups = [{"group_name": "A", "variables": [["gone", "x"], ["start", "x"]]}, {"group_name": "B", "variables": [[]]}]
    merge = node("merge", "variable-aggregator", advanced_settings={"group_enabled": True, "groups": groups})
    assert run(app(start(x="number"), merge, end(a="merge.A.output", b="merge.B")), x=0).outputs == {"a": 0, "b": None}


def operate(items, **steps):
    operator = node(
        "list", "list-operator", variable=["start", "d", "v"], **{k: {"enabled": True, **v} for k, v in steps.items()}
    )
    return run(app(start(d="json_object"), operator, end(result="list.result")), d={"v": items})


def test_a_filter_finds_zero_in_a_list():
    listed = {"conditions": [{"comparison_operator": "in", "value": ["0"]}]}
    assert operate([0, 1], filter_by=listed).outputs == {"result": [0]}


def test_list_operator_works_on_objects():
    people = [{"name": "b", "age": 40}, {"name": "c", "age": 9}, {"name": "a", "age": 30}]
    adults = {"conditions": [{"key": "age", "comparison_operator": "≥", "value": "18"}]}
    assert operate(people, filter_by=adults, order_by={"key": "name"}, limit={"size": 1}).outputs == {
        "result": [people[2]]
    }


def test_list_operator_names_what_is_wrong():
    assert "no item 3 among 2" in operate([1, 2], extract_by={"serial": 3}).result.error
    assert "Cannot sort" in operate([1, "a"], order_by={}).result.error
    assert "not an array" in operate("text").result.error


pieces = st.sampled_from(
    ["{{ a }}", "{{- b -}}", "{{ c }}", "{{a|upper}}", "{# x #}", "{% raw %}{{{% endraw %}", "\n", "\r\n", " x ", "{"]
)


@given(st.lists(pieces, max_size=6).map("".join), st.sampled_from([None, 2.0, ["é"], {"k": True}, "{{ a }}"]))
def test_what_is_filled_in_place_equals_jinja(source, value):
    jinja = Jinja(source, {"a", "b"}, None)
    if not jinja.needs:
        assert jinja.fill({"a": value, "b": "B"}) == jinja2.Template(source).render(a=value, b="B")


@pytest.mark.parametrize(
    "source", ["{{ a.b }}", "{{ a() }}", "{{ 9 ** 9 }}", "{% for x in a %}{% endfor %}", "{{ range }}"]
)
def test_jinja_that_can_compute_needs_the_sandbox(source):
    assert Jinja(source, {"a"}, None).needs
