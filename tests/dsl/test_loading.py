import contextlib
import copy
import json
import random
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from tailrace_dsl import InvalidApp
from tailrace_dsl.document import Document
from tests.support.apps import answer, app, chat, end, loop, node, start, template
from tests.support.core import compiled, run

EXAMPLES = sorted(Path("examples").glob("*.yml"))
TEA = chat(start(), answer("🍵 茶\n{{#sys.query#}}"))
HEAD = "app: {mode: workflow}\nworkflow:\n  graph:\n    nodes:\n    - {id: 1, data: {type: start}}\n"


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbf" + TEA,
        TEA.replace(b"\n", b"\r\n"),
        json.dumps(yaml.safe_load(TEA)).encode(),
        json.dumps(yaml.safe_load(TEA), indent="\t", ensure_ascii=False).encode(),
        json.dumps({"data": TEA.decode()}).encode(),
        TEA.decode().encode("utf-16"),
    ],
    ids=["byte-order mark", "CRLF", "escaped JSON", "JSON with tabs", "export envelope", "UTF-16"],
)
def test_a_file_reads_the_same_however_it_was_saved(source):
    assert run(source).text == "🍵 茶\nhi"


def test_unquoted_ids_handles_operators_and_dates_are_text():
    source = (
        HEAD
        + """\
    - id: 2
      data:
        type: if-else
        conditions:
        - {variable_selector: [1, sys.query], comparison_operator: is, value: 2024-01-01}
    - {id: 3, data: {type: answer, answer: "{{#1.sys.query#}}"}}
    - id: 4
      data:
        type: if-else
        conditions:
        - comparison_operator: =
    edges:
    - {source: 1, target: 2}
    - {source: 2, sourceHandle: true, target: 3}
    - {source: 2, sourceHandle: false, target: 4}
"""
    )
    assert run(source.encode(), query="2024-01-01").text == "2024-01-01"


def problem_of(source):
    with pytest.raises(InvalidApp) as refusal:
        compiled(source if isinstance(source, bytes) else source.encode())
    problem = refusal.value.problems[0]
    assert problem.fix
    return problem


@pytest.mark.parametrize(
    ("source", "line", "node_id", "words"),
    [
        ("", 1, "", "not a Dify app"),
        ("app:\n  mode: [", 3, "", "not valid YAML"),
        ("a: 1\nb: \x07", 2, "", "not valid YAML"),
        ("a: !!python/name:os.system x", 1, "", "not valid YAML"),
        ("a: 1\nb: !!int x", 2, "", "does not fit its type"),
        ("a: &x 1\nb: &x 2", 2, "", "&x comes twice"),
        ("a: 1\nb: *x", 2, "", "is named &x"),
        ("a: 1\n[b]: 2", 2, "", "stands for a key"),
        ("a: 1\n<<: 2", 2, "", "<< takes a mapping"),
        ("a: 1\n---\nb: 2", 2, "", "a second document"),
        ("app:\n  name: x\n  mode: flow", 3, "", "app.mode: should be"),
        ("app: {mode: workflow}", 1, "", "workflow is missing"),
        ("app: {mode: chat}", 1, "", "model_config.model is missing"),
        (HEAD + "    - id: a\n      data:\n        type: lmm", 8, "a", "Unknown node type 'lmm'"),
        (HEAD + "    - {id: 1, data: {type: end}}", 6, "1", "is taken"),
        (HEAD + "    - {id: a, data: {type: llm}}\n    edges: [{source: 1, target: a}]", 6, "a", "model is missing"),
        (HEAD + "    edges:\n    - source: 1", 7, "", "edges[0].target is missing"),
        (HEAD + "\tedges: []", 6, "", "a tab indents it"),
        (HEAD + "    edges:\xa0[]\n    viewport: {}", 7, "", "no-break"),
        (f"```yaml\n{HEAD}```", 1, "", "Markdown code block"),
        (HEAD.replace("start", "end"), 3, "", "no start node"),
        (HEAD + "  conversation_variables:\n  - name: n\n    value_type: number\n    value: x", 9, "", "type number"),
    ],
)
def test_a_malformed_file_names_its_line_and_node(source, line, node_id, words):
    problem = problem_of(source)
    assert (problem.line, problem.node) == (line, node_id)
    assert words in problem.message


def test_a_merge_gives_way_to_own_keys_and_keeps_its_lines():
    document = Document(b"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]")
    assert document.value["c"] == {"x": 3, "y": 1, "z": 2}
    assert [document.line(("c", key)) for key in ("x", "y", "z", "missing")] == [4, 1, 2, 3]


def test_other_encodings_are_refused_with_the_fix():
    assert problem_of("name: thé".encode("cp1252")).fix == "Save it as UTF-8."


def test_a_cycle_is_named():
    source = app(start(), template("", id="a"), template("", id="b"), edges="start>a a>b b>a")
    assert "a -> b -> a" in problem_of(source).message


def test_a_schema_that_is_none_is_refused():
    model = node("llm", "llm", model={}, structured_output_enabled=True, structured_output={"schema": {"type": "text"}})
    assert "not a JSON Schema" in problem_of(app(start(), model)).message


def nested(depth):
    parents = [None, *(f"l{level}" for level in range(depth))]
    return [loop(inner, 0) | {"parentId": outer} for outer, inner in pairwise(parents)]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("[" * 500, "nests deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)), "nests deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases"),
        ("a: &a [*a]", "not valid YAML"),
        (app(start(), *nested(33), edges="start>l0"), "32"),
        ("a: 0x" + "f" * 5000, "does not fit its type"),
        ("#" * (33 * 1024 * 1024), "larger than"),
    ],
    ids=["depth", "depth by alias", "expansion", "recursion", "containers", "digits", "size"],
)
def test_limits(source, words):
    assert words in problem_of(source).message


def test_a_long_chain_compiles_and_runs():
    turn = run(app(start(), *(template("x", id=f"t{index}") for index in range(3000)), end(last="t2999.output")))
    assert turn.outputs == {"last": "x"}


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_a_damaged_file_is_refused_or_compiled_and_never_crashes(path):
    original, rng, refused = yaml.safe_load(path.read_bytes()), random.Random(7), 0
    for _ in range(400):
        damaged = copy.deepcopy(original)
        holder, key = rng.choice(list(places(damaged)))
        holder[key] = rng.choice([None, "", "text", 7, True, [], [[]], [None], ["a", "b"], {}, {"a": []}, [{}]])
        refused += 1
        with contextlib.suppress(InvalidApp):
            compiled(json.dumps(damaged).encode())
            refused -= 1
    assert 0 < refused < 400
