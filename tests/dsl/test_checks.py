import pytest

from tailrace_dsl import load_app
from tailrace_dsl.mermaid import to_mermaid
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
    node,
    start,
    template,
    variable,
)
from tests.support.core import compiled

BRANCH = if_else(condition("sys.query", "is", "a"))
USES_A = llm("{{#a.output#}}")


def warnings(*nodes, **options):
    return [f"{warning.node}: {warning.message}" for warning in compiled(chat(start(), *nodes, **options)).warnings]


@pytest.mark.parametrize(
    ("nodes", "edges", "expected"),
    [
        (
            [BRANCH, template("", id="a"), USES_A],
            "start>if if:true>a a>llm if:false>llm",
            "llm: a.output is not set on every",
        ),
        ([template("", id="a"), USES_A], "start>a start>llm", "llm: a.output is read before"),
        ([USES_A], None, "llm: a.output belongs to a node that does not exist"),
        ([llm("{{#start.nope#}}")], None, "llm: start.nope does not exist"),
        ([answer("")], "", "answer: No path leads"),
        ([template("a\n{% if %}")], None, "template: The Jinja does not parse at its line 2"),
        ([BRANCH, answer("")], "start>if if:maybe>answer", "if: The edge to 'answer' leaves the branch 'maybe'"),
        ([if_else(condition("sys.query", ">", "1"))], None, "if: sys.query is of the type string, where number"),
        ([iteration("each", "sys.query", "each.item")], None, "each: sys.query is of the type string, where array"),
        (
            [assigner(("conversation.n", "over-write", ("sys", "query")))],
            None,
            "assign: sys.query is of the type string",
        ),
    ],
)
def test_each_kind_of_warning(nodes, edges, expected):
    (warning,) = warnings(*nodes, edges=edges, conversation_variables=[variable("n", "number", 0)])
    assert warning.startswith(expected)


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ([template("", id="a"), template("", id="b"), USES_A], "start>a start>b a>llm b>llm"),
        ([BRANCH, template("", id="a"), USES_A], "start>if if:true>a if:false>a a>llm"),
        ([BRANCH, template("", id="a"), answer("{{#a.output#}}")], "start>if if:true>a a>answer if:false>answer"),
        ([template("", id="a"), iteration("each", "sys.files", "llm.text"), *inside("each", USES_A)], "start>a a>each"),
        ([llm("?", context={"enabled": False, "variable_selector": ["gone", "text"]})], None),
    ],
    ids=["parallel join", "merged branches", "tolerant reader", "container", "switched off"],
)
def test_sound_graphs_get_none(nodes, edges):
    assert warnings(*nodes, edges=edges) == []


def test_what_is_absent_is_a_need():
    nodes = [
        node("search", "tool", provider_id="tavily", tool_name="search"),
        node("find", "knowledge-retrieval", dataset_ids=["d1"]),
        node("think", "agent", agent_strategy_provider_name="acme/mcp", agent_strategy_name="loop"),
        answer("{{#env.key#}}"),
    ]
    secrets = [variable("key", "secret", ""), variable("unused", "secret", "")]
    source = chat(
        start(), *nodes, environment_variables=secrets, features={"sensitive_word_avoidance": {"enabled": True}}
    )
    assert [tuple(need) for need in compiled(source).needs] == [
        ("tool", "tavily/search"),
        ("dataset", "d1"),
        ("strategy", "acme/mcp/loop"),
        ("secret", "key"),
        ("feature", "sensitive_word_avoidance"),
    ]


def test_mermaid_draws_branches_and_containers_and_keeps_titles_text():
    hostile = template("") | {"data": {"type": "template-transform", "title": 'a"]-->x'}}
    nodes = start(), BRANCH, iteration("each", "sys.files", "each.item"), *inside("each", hostile), end()
    assert to_mermaid(load_app(app(*nodes, edges="start>if if:true>each each>end"))).splitlines() == [
        "flowchart LR",
        '  n0["start (start)"]',
        '  n1{{"if (if-else)"}}',
        '  subgraph n2 ["each (iteration)"]',
        '    n3["a#34;#93;--#62;x (template-transform)"]',
        "  end",
        '  n4["end (end)"]',
        "  n0 --> n1",
        '  n1 -->|"true"| n2',
        "  n2 --> n4",
    ]
