import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tailrace_dsl.document import Document
from tailrace_engine.cases.matching import matches
from tailrace_engine.cases.writing import as_yaml
from tests.support.agents import agent_app, tool
from tests.support.apps import (
    MODEL,
    answer,
    app,
    assigner,
    chat,
    code,
    end,
    form,
    http,
    inside,
    iteration,
    llm,
    loop,
    node,
    start,
    template,
    tool_node,
    variable,
)
from tests.support.cases import run_case, told
from tests.support.front import keywords
from tests.support.web import Web

CLASSES = [{"id": "1", "name": "Other"}, {"id": "2", "name": "Tea"}]
EVERY_KIND = chat(
    start(),
    node("sort", "question-classifier", model=MODEL, query_variable_selector=["sys", "query"], classes=CLASSES),
    node(
        "extract",
        "parameter-extractor",
        model=MODEL,
        query=["sys", "query"],
        parameters=[{"name": "days", "type": "number", "required": True}],
    ),
    node("find", "knowledge-retrieval", dataset_ids=["absent"], query_variable_selector=["sys", "query"]),
    tool_node("nobody/has/this", "search", q="{{#extract.days#}} days"),
    llm("{{#context#}} {{#tool.text#}}", context={"enabled": True, "variable_selector": ["find", "result"]}),
    form("Send {{#llm.text#}}?"),
    answer("{{#llm.text#}} {{#form.note#}}"),
    edges="start>sort sort:2>extract extract>find find>tool tool>llm llm>form form:yes>answer",
)
SIMPLE = app(start(topic="text-input"), llm("On {{#start.topic#}}"), end(text="llm.text"))


def test_every_kind_of_node_takes_a_reply(server, model):
    case = """
    query: sencha for 3 days
    replies:
      sort: Tea
      extract: {days: 3}
      find: Steep at 70 degrees.
      tool: Found it.
      llm: Brew.
      form: {action: yes, inputs: {note: 007}}
    expect:
      answer: Brew. 007
      path: [start, sort, extract, find, tool, llm, form, answer]
      nodes:
        extract: {outputs: {__is_success: 1}}
        tool: {inputs: {q: 3 days}}
        llm: {prompt: Steep at 70 degrees. Found it.}
    """
    assert told(run_case(server, EVERY_KIND, case)) == ""
    assert model.requests == []


def test_adding_the_lines_that_are_asked_for_leads_to_a_pass(server, model):
    case = {"query": "?", "replies": {"sort": "Tea"}}
    while findings := run_case(server, EVERY_KIND, case).findings:
        added = yaml.safe_load(findings[0].detail)["replies"]
        assert not added.keys() & case["replies"].keys()
        case["replies"] |= added
    assert list(case["replies"]) == ["sort", "extract", "find", "tool", "llm", "form"]
    assert model.requests == []


def test_an_agent_needs_neither_its_model_nor_its_tools(server, model):
    source = agent_app(tool("nobody/search"))
    assert (
        told(run_case(server, source, {"query": "?", "replies": {"agent": "So."}, "expect": {"answer": "So."}})) == ""
    )
    assert "has no reply" in told(run_case(server, source, {"query": "?"}))
    assert model.requests == []


def test_no_request_leaves_though_the_app_handles_errors(server):
    received = []
    with Web(lambda exchange: (received.append(exchange.path), exchange.reply(200))) as web:
        fetch = f"import urllib.request\ntry: urllib.request.urlopen('{web.url}')\nexcept: pass\nreturn {{'n': 1}}"
        for caller, message in (
            (http(web.url, error_strategy="default-value"), "node http has no reply"),
            (code(fetch, n="number"), "tried to use the network. Add:\nreplies:\n  code:\n    n: 0"),
        ):
            source = app(start(), caller, end())
            assert message in told(run_case(server, source, {"inputs": {}}))
            assert received == []
            assert server.add(source).run().result["status"] == "succeeded"
            assert received.pop() == "/"


def test_replies_go_by_round_and_then_by_attempt(server):
    retried = http(
        "http://shop.invalid/{{#each.item#}}",
        retry_config={"retry_enabled": True, "max_retries": 1, "retry_interval": 600_000},
    )
    source = app(
        start(),
        code("return {'items': ['a', 'b', 'c']}", items="array[string]"),
        iteration("each", "code.items", "http.body", is_parallel=True),
        *inside("each", retried, loop("twice", 0, loop_count=2)),
        *inside("twice", llm("?")),
        end(bodies="each.output"),
        edges="start>code code>each http>twice each>end",
    )
    case = {
        "replies": {"http": ["A", [{"status_code": 500}, "B"], "C"], "llm": "any", "llm[2]": ["x", "y"]},
        "expect": {
            "outputs": {"bodies": ["A", "B", "C"]},
            "nodes": {
                "llm": {"runs": 6},
                "llm[2][1]": {"outputs": {"text": "y"}},
                "http[1]": {"request": {"contains": "/b "}},
            },
        },
    }
    assert told(run_case(server, source, case)) == ""
    case["replies"]["http"].pop()
    assert "no reply in round [2]. Add:\nreplies:\n  http[2]:" in told(run_case(server, source, case))


def test_turns_share_a_conversation(server):
    source = chat(
        start(),
        assigner(("conversation.asked", "append", ("sys", "query"))),
        llm("Turn {{#sys.dialogue_count#}}", memory={}),
        answer("{{#llm.text#}}"),
        conversation_variables=[variable("asked", "array[string]", [])],
    )
    last = {"variables": {"asked": ["a", "b", "c"]}, "nodes": {"llm": {"prompt": "Turn 3\na\nA\nb\nB\nc"}}}
    case = {
        "history": [{"query": "a", "answer": "A"}],
        "variables": {"asked": ["a"]},
        "replies": {"llm": "B"},
        "turns": [{"query": "b"}, {"query": "c", "expect": last}],
    }
    assert told(run_case(server, source, case)) == ""


def test_documents_code_and_templates_really_run(server):
    source = app(
        start(doc="file"),
        node("read", "document-extractor", variable_selector=["start", "doc"]),
        template("{{ t | upper }}", t="read.text"),
        end(loud="template.output", doc="start.doc"),
    )
    case = {"inputs": {"doc": "a.txt"}, "expect": {"outputs": {"loud": "TEA", "doc": {"$file": "a.txt"}}}}
    assert told(run_case(server, source, case, **{"a.txt": b"tea"})) == ""


def test_a_scripted_node_still_does_its_own_work(server):
    broken = app(start(), llm("{{#gone.text#}}"), end())
    assert "gone.text does not exist" in told(run_case(server, broken, {"replies": {"llm": "Fine."}}))
    case = {"replies": {"llm": {"fails": "Overloaded"}}, "inputs": {"topic": "x"}, "expect": {"error": "Overloaded"}}
    assert told(run_case(server, SIMPLE, case)) == ""


def test_a_form_may_stay_open_or_time_out(server):
    source = app(start(), form(), end(), edges="start>form form:__timeout>end")
    assert told(run_case(server, source, {"expect": {"status": "paused"}})) == ""
    assert told(run_case(server, source, {"replies": {"form": "__timeout"}, "expect": {"nodes": {"end": {}}}})) == ""


@pytest.mark.parametrize(
    ("lines", "ran", "message"),
    [
        ("expcet: {}", False, "no key expcet here. Did you mean expect?"),
        ("expect: {output: {}}", False, "Did you mean outputs?"),
        ("expect: {nodes: {llm: {promt: x}}}", False, "Did you mean prompt?"),
        ("expect: {nodes: {lm: {status: skipped}}}", False, "no node lm that can run. Did you mean llm?"),
        ("expect: {path: [start, lm]}", False, "no node lm"),
        ("expect: {status: ok}", False, "status should be 'succeeded'"),
        ("inputs: {topik: x}", False, "no input topik. Did you mean topic?"),
        ("env: {KEY: x}", False, "no environment variable KEY"),
        ("replies: {llm: {txt: x}}", False, "gives no txt. Did you mean text?"),
        ("replies: {llm: 1.10}", False, "Put it in quotes"),
        ("replies: {llm: [[a]]}", False, "more lists"),
        ("replies: {'llm[0]': a}", False, "more rounds"),
        ("replies: {end: x}", False, "only computes"),
        ("query: hello", False, "takes no query"),
        ("replies: {llm: a, llm: b}", False, "the key llm comes twice"),
        ("expect: {outputs: {txt: null}}", True, "no output txt of the run. Did you mean text?"),
        ("expect: {outputs: {text: {lack: x}}}", True, "differs"),
        ("expect: {outputs: {text: {matches: '('}}}", True, "not a regular expression"),
        ("expect: {outputs: {text: Coffee}}", True, 'expected: "Coffee"\n  actual: "Tea"'),
        ("expect: {path: [start, end]}", True, "+ llm ran"),
        ("expect: {nodes: {llm: {status: skipped}}}", True, "llm ran 1 time, not 0"),
        ("expect: {nodes: {end: {prompt: {lacks: x}}}}", True, "end sent no prompt"),
    ],
)
def test_a_mistake_is_named_at_its_line(server, lines, ran, message):
    result = run_case(server, SIMPLE, f"replies: {{llm: Tea}}\ncases:\n  - name: x\n    {lines}\n")
    assert message in told(result)
    assert (result.ran, result.findings[0].line) == (ran, 4)


def test_an_expectation_that_no_turn_would_check_is_refused(server):
    case = {"replies": {"llm": "Tea"}, "expect": {"status": "failed"}, "turns": [{"inputs": {}}]}
    assert told(run_case(server, SIMPLE, case)) == "expect belongs inside one of the turns."


AWKWARD = st.lists(st.sampled_from([*" \n\t\r\x85\u2028\ufeff#:-.'\"<~茶😀", "1e5", "no", "null", "0", "..."]))
TEXTS = AWKWARD.map("".join) | st.text()
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_what_is_written_is_read_back_and_matches(value):
    read = Document((as_yaml({"value": value}) + "next: 1\n").encode(), strict=True).value["value"]
    assert read == value
    assert matches(read, value)


def test_an_answer_is_what_moderation_leaves_of_it(server):
    bot = chat(start(), llm("Hi"), answer("{{#llm.text#}}"), features=keywords("plutonium"))

    def findings(query, reply, expected):
        return told(run_case(server, bot, {"query": query, "replies": {"llm": reply}, "expect": {"answer": expected}}))

    assert "Withheld." in findings("Hi", "Take plutonium.", "Take plutonium.")
    assert findings("Plutonium?", "Never asked.", "Ask nicely.") == ""
