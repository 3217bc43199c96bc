import pytest

from tailrace_models.structured import object_in


@pytest.mark.parametrize(
    "reply",
    [
        '{"n": 1} or {"n": 2}',
        'Given {user} input [1]: {"n": 1}',
        'The set {a: 2} gives\n```json\n{"n": 1}\n```',
        '<think>{"n": 2}</think> [{"n": 1}]',
        "Here: {'n': 1,}",
        'Here: {"n": 1',
    ],
)
def test_the_first_sound_object_wins(reply):
    assert object_in(reply) == {"n": 1}


@pytest.mark.parametrize("wrapping", ["%s", "```json\n%s\n```"])
def test_tags_and_brackets_in_a_string_stay(wrapping):
    assert object_in(wrapping % '{"s": "a <think> } tag"}') == {"s": "a <think> } tag"}


def test_a_broken_object_is_repaired_whole():
    assert object_in('{"outer": {"n": 1},}') == {"outer": {"n": 1}}
