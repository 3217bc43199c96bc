"""What holds of the parsers of files, for any input."""

import json
from contextlib import suppress

import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from tailrace_dsl import InvalidApp
from tailrace_dsl.app import Node
from tailrace_dsl.document import Document
from tailrace_dsl.fields import Selector
from tailrace_dsl.placeholders import filled
from tailrace_dsl.redaction import redacted
from tailrace_dsl.references import split_references
from tailrace_dsl.signatures import reads_of

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from('\x7f\x85\u2028\ufeff\t \\"#:'), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@given(VALUES, st.booleans(), st.sampled_from([None, 2, "\t"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example(["a\x85b", "\x7f", "a \u2028 b"], False, None, "utf-8")
def test_json_reads_as_json_does(value, escaped, indent, encoding):
    assert Document(json.dumps(value, ensure_ascii=escaped, indent=indent).encode(encoding)).value == value


@given(VALUES, st.booleans())
def test_what_pyyaml_writes_is_read_back_with_its_aliases(value, in_flow):
    twice = {"first": value, "again": [value]}
    assert Document(yaml.safe_dump(twice, default_flow_style=in_flow).encode()).value == twice


TAGS = [f"!!{tag} " for tag in ("int", "float", "bool", "str", "map", "seq", "set", "null", "merge", "binary")]


@given(made_of(*"[]{},?-:\n\t'\"|~=1a._", ": ", "- ", "  ", "&a ", "*a", "<<: ", "0x", "---\n", *TAGS), st.booleans())
@example("!!map ", False)
@example("!!map [a]", True)
def test_any_yaml_is_refused_or_gives_what_json_can_hold(text, strict):
    with suppress(InvalidApp):
        value = Document(text.encode(), strict).value
        assert json.loads(json.dumps(value)) == value


@given(made_of("{{#", "#}}", "{", "#", "a", "1", ".", ".b", " ", "context", "\n"))
def test_splitting_at_references_loses_nothing(text):
    parts = split_references(text, ("context",))
    assert "".join(part if isinstance(part, str) else "{{#" + ".".join(part) + "#}}" for part in parts) == text


@given(made_of("{{#", "#}}", "{", "}", "a", "-", ".", ".b", " ", most=6))
@example("{a.b}")
def test_a_selector_that_a_node_reads_is_one_that_checks_and_forks_see(text):
    selector = TypeAdapter(Selector).validate_python(text)
    node = Node(id="n", type="llm", title="", data={"variable_selector": text}, location=(), container=None)
    assert not selector[1] or [read.selector for read in reads_of(node)] == [selector]


@given(
    st.dictionaries(
        st.sampled_from(["url", "headers", "params", "api_key", "code"]),
        made_of("http://", "u:", "@h", "?token=", "&key=", "Bearer ", "secret: ", "Cookie:", *"'\n x", "abcd1234" * 3),
    )
)
def test_what_redaction_takes_out_can_be_put_back(data):
    clean = redacted(data)
    assert filled(clean.value, clean.secrets.get) == data
