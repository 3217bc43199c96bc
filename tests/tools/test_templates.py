import json
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.json_template import JsonTemplate
from tailrace_engine.nodes.url_template import UrlTemplate


def body(text, value):
    return json.loads(JsonTemplate(text.replace("$", "{{#a.x#}}")).encoded(Scope({"a": {"x": value}})))


def url(text, value):
    return UrlTemplate(text.replace("$", "{{#a.x#}}")).escaped(Scope({"a": {"x": value}}))


@pytest.mark.parametrize("text", ['{"k": "<$>", "n": 1.5}', "{'k': '<$>', n: 1.5,}", '{"k": "<$>", "n": 1.5 # why\n'])
@given(value=st.text() | st.text("\"'\\{}[],:#\n “”"))
def test_text_in_a_json_string_survives_repair(text, value):
    assert body(text, value) == {"k": f"<{value}>", "n": 1.5}


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ('{"k": $}', [{"a": True}, None], {"k": [{"a": True}, None]}),
        ('{"k": $,}', False, {"k": False}),
        ('{"k": $}', None, {"k": None}),
        ('{"k": $}', '{"a": 1}', {"k": {"a": 1}}),
        ('{"k": $}', '1, "admin": true', {"k": '1, "admin": true'}),
        ('{"k": $}', "{{#a.x#}}", {"k": "{{#a.x#}}"}),
        ('{"k": -$.5}', 2, {"k": -2.5}),
        ('{"$": [$]}', '"a", "b"', {'"a", "b"': ["a", "b"]}),
        ('{"k": [$]}', '1], "admin": [1', {"k": ['1], "admin": [1']}),
        ("$", ' {"a": 1}\n', {"a": 1}),
        ("$", {"a": 1}, {"a": 1}),
    ],
)
def test_a_reference_outside_a_string_is_one_value(text, value, expected):
    assert body(text, value) == expected


@pytest.mark.parametrize(("text", "value"), [("$", "plain words"), ("plain words", "")])
def test_a_body_that_is_not_json_fails(text, value):
    with pytest.raises(NodeError, match="JSON"):
        body(text, value)


@given(st.text().filter(lambda text: ".." not in text))
def test_text_stays_in_its_part_of_a_url(value):
    parts = urlsplit(url("https://example.com/a/$/b?q=$&n=1", value))
    assert (parts.netloc, unquote(parts.path)) == ("example.com", f"/a/{value}/b")
    assert parse_qsl(parts.query, keep_blank_values=True) == [("q", value), ("n", "1")]


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("$", " https://example.com/a?b=%20\n", "https://example.com/a?b=%20"),
        ("https://$/a", "example.com:8443", "https://example.com:8443/a"),
        ("https://$.example.com", "other.test/", "https://other.test%2F.example.com"),
        ("https://example.com$.json", "/a", "https://example.com/a.json"),
        ("https://example.com$", "/a/b", "https://example.com/a/b"),
    ],
)
def test_a_variable_may_give_the_address(text, value, expected):
    assert url(text, value) == expected


@pytest.mark.parametrize(
    ("text", "value"), [("http://example.com$", "@other.test"), ("http://example.com/a/$", "../b")]
)
def test_a_variable_cannot_leave_the_authors_host_or_path(text, value):
    with pytest.raises(NodeError):
        url(text, value)
