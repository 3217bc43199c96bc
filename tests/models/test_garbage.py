"""The parsers of what models say take any text, and give up on garbage before it costs much."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tailrace import framing
from tailrace_agents.strategies.react_parser import Parser
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.json_template import JsonTemplate
from tailrace_models import ModelError
from tailrace_models.assembly import Assembly
from tailrace_models.repair import repaired
from tailrace_models.sse import EventParser
from tailrace_models.structured import json_in

DELTA = '{"choices":[{"delta":{"content":"a"}}]}'
JSON = [*"{}[]\"':,\\\n (1-", "a", '"a"', "null", "NaN", "1e999", "```", "//", "/*", "\\ud83d"]


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=16).map("".join)


def test_garbage_is_given_up_and_a_long_text_with_a_slip_is_not():
    with pytest.raises(ValueError, match="too broken"):
        repaired("[" + '{a:"' * 2500)
    assert len(json.loads(repaired("[" + "{'name': 'Ada Lovelace', 'age': 36}," * 500 + "]"))) == 500


@given(made_of(*JSON, "Action: ", "Action Input: ", "Final Answer: ", "f(a=", '"action"', '"action_input"'))
@example("Action: " + "{" * 999 + "}" * 999)
@example("Action: f\nAction Input: x" + "\n" * 100_000 + "y")
@example("```" + " " * 100_000 + "x Final Answer: a")
def test_any_react_reply_is_an_answer_or_an_action(reply):
    parser = Parser()
    answer = parser.feed(reply) + parser.finish()
    assert not (answer and parser.action)
    json.dumps([answer, parser.action], ensure_ascii=False, allow_nan=False).encode()


@given(made_of(*JSON))
def test_what_is_found_in_a_reply_is_json(reply):
    found = json_in(reply)
    assert json.loads(json.dumps(found, ensure_ascii=False, allow_nan=False).encode()) == found


@given(made_of(*JSON, "{{#a.b#}}"), made_of(*JSON))
@example('"\\ud83d"', "")
def test_a_body_is_json_or_is_refused(template, value):
    with suppress(NodeError):
        json.loads(JsonTemplate(template).encoded(Scope({"a": {"b": value}})), parse_constant=pytest.fail)


@given(made_of("data:", "data: ", "event:", "error", *": \r\n", "\n\n", "[DONE]", "{}", DELTA))
@example("data: {}\n\ndata:  \n\ndata: [DONE] \n\n")
@example("data: {}\ndata: {}\n\n")
def test_any_stream_is_a_reply_or_a_failure_however_it_is_cut(stream):
    whole, bytewise, assembly = EventParser(), EventParser(), Assembly()
    events = whole.feed(stream.encode()) + whole.finish()
    assert [event for character in stream for event in bytewise.feed(character.encode())] + bytewise.finish() == events
    with suppress(ModelError):
        assert "".join(delta.text for delta in assembly.add(events)) == assembly.reply("", None, 0).text


@given(st.lists(made_of(*"\0\0\0\1\2\x7f").map(str.encode), max_size=3))
async def test_any_bytes_are_frames_or_are_refused(pieces):
    async def arriving():
        for piece in pieces:
            yield piece

    with suppress(framing.FrameError):
        frames = [framing.frame(payload, kind) async for kind, payload in framing.frames_in(arriving(), 300)]
        assert b"".join(frames) == b"".join(pieces)
