import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace import events
from tailrace_engine.core.entries import Recovered
from tailrace_engine.core.fold import Fold
from tests.support.apps import answer, app, chat, end, llm, start
from tests.support.core import compiled, run, text_of
from tests.support.front import keywords

WORDS = ["aBa", "sb", "bbbb"]
TALKER = compiled(chat(start(topic="paragraph"), llm("Hi"), answer("{{#llm.text#}}"), features=keywords(*WORDS)))


def is_flagged(text):
    return any(word.casefold() in text.casefold() for word in WORDS)


@given(st.lists(st.text("aAbBß ", min_size=1, max_size=4), max_size=8))
def test_no_keyword_leaves_however_the_text_is_cut_and_a_replay_is_the_same(pieces):
    whole = "".join(pieces)
    talk = run(TALKER).say("llm", *pieces, "", reasoning=True).say("llm", *pieces).finish("llm", text=whole)
    assert talk.text == talk.outputs["answer"] == talk.fold.answer == ("Withheld." if is_flagged(whole) else whole)
    for kind in events.TextChunk, events.ReasoningChunk:
        sent = "".join(chunk.text for chunk in talk.of(kind))
        assert not is_flagged(sent)
        assert whole.startswith(sent) if is_flagged(whole) else sent == whole
    assert not any(is_flagged(repr(one.outcome.outputs)) for one in talk.of(events.NodeFinished))

    again = Fold(TALKER.plan)
    for entry in talk.entries:
        again.apply(entry)
    assert [type(event) for event in again.events] == [type(event) for event in talk.events]
    assert text_of(again.events) == talk.text


def test_only_what_could_become_a_keyword_waits():
    talk = run(TALKER).say("llm", "one a")
    assert talk.text == "one "
    assert talk.say("llm", "b").text == "one "
    assert talk.say("llm", "c").text == "one abc"


def test_text_that_is_taken_back_is_judged_anew():
    talk = run(TALKER).say("llm", "x aba")
    assert talk.text == "Withheld."
    talk.apply(Recovered(9))
    assert talk.say("llm", "fine").finish("llm", text="fine").text == "fine"


@pytest.mark.parametrize("asked", [{"query": "an ABA here"}, {"topic": "ßb"}])
def test_a_keyword_in_the_inputs_runs_no_node(asked):
    talk = run(TALKER, **asked)
    assert (talk.started, talk.text, talk.outputs["answer"]) == ([], "Ask nicely.", "Ask nicely.")


def test_each_side_has_its_own_switch():
    echo = start(), answer("{{#sys.query#}}")
    assert run(chat(*echo, features=keywords("aba", inputs=False)), "aba").text == "Withheld."
    assert run(chat(start(), answer("aba"), features=keywords("aba", outputs=False))).text == "aba"


def test_a_workflow_fails_on_its_inputs_and_withholds_its_outputs():
    nodes = start(a="paragraph", b="paragraph"), end(a="start.a", b="start.b")
    assert run(app(*nodes, features=keywords("aba")), a="aba").result.error == "Ask nicely."
    outputs = run(app(*nodes, features=keywords("aba", inputs=False)), a="aba", b="fine").outputs
    assert outputs == {"a": "Withheld.", "b": "fine"}


@pytest.mark.parametrize(
    "change", [{"type": "openai_moderation"}, {"type": "api"}, {"config": {"keywords": "a"}}, {"config": ["a"]}]
)
def test_moderation_that_cannot_be_done_is_a_need(change):
    features = {"sensitive_word_avoidance": keywords("a")["sensitive_word_avoidance"] | change}
    assert ("feature", "sensitive_word_avoidance") in compiled(chat(start(), answer("x"), features=features)).needs
