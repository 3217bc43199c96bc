import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_dsl.document import Document
from tailrace_dsl.placeholders import filled
from tailrace_dsl.redaction import redacted
from tailrace_dsl.writing import write_document

SECRET = "hush0123456789hush012345"


@pytest.mark.parametrize(
    "data",
    [
        {"authorization": {"config": {"api_key": SECRET}}},
        {"headers": f"Accept:*/*\r\nX-Api-Key: {SECRET}\r\nCookie:a={SECRET}"},
        {"params": f"key:{SECRET}"},
        {"url": f"https://ada:{SECRET}@example.com/?access_token={SECRET}2&q=1"},
        {"body": {"data": [{"key": "client_secret", "value": SECRET}]}},
        {"body": {"data": json.dumps({"password": SECRET})}},
        {"code": f"API_KEY = '{SECRET}'\nclient = Client('sk-{SECRET}')"},
        {"tool_configurations": {"key": SECRET, "app_secret": {"type": "mixed", "value": SECRET + "2"}}},
        {"tool_parameters": {"pin": {"value": SECRET}}, "paramSchemas": [{"name": "pin", "type": "secret-input"}]},
        {"tools": [{"tool_name": "a", "settings": {"token": {"value": {"type": "mixed", "value": SECRET}}}}]},
        {"environment_variables": [{"name": "SEARCH_API_KEY", "value_type": "string", "value": SECRET}]},
        {"api_key": SECRET, "prompt": f"Send {SECRET} along."},
    ],
)
def test_a_credential_is_taken_out_and_can_be_put_back(data):
    clean, secrets = redacted(data)
    assert "hush" not in json.dumps(clean)
    assert filled(clean, secrets.get) == data
    assert redacted(clean) == (clean, {})


def test_what_is_no_credential_stays():
    data = {
        "headers": "Authorization:Bearer {{#env.KEY#}}\nAccept:text/plain",
        "tool_parameters": {
            "keyword": "tea",
            "max_tokens": "100",
            "api_key": {"type": "variable", "value": ["a", "b"]},
        },
        "author": "Ada",
    }
    assert redacted(data) == (data, {})


texts = st.text() | st.sampled_from(["1e+5", "2024-01-01", "=", "no", "a \nb\r\n", "?key=abc", "token: 'abcdefgh'"])
keys = st.sampled_from(["token", "value", "name", "key", "headers", "nodes", "settings", "id", "<<", "1"])
values = st.recursive(texts | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(keys, inner))


@given(st.dictionaries(keys, values))
def test_an_export_reads_back_as_what_it_was(value):
    clean, secrets = redacted(value)
    assert filled(Document(write_document(clean).encode()).value, secrets.get) == value
