import re
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tailrace_agents.shell import redaction
from tailrace_agents.shell.redaction import Redactor, rules_for

PATTERNS = [
    r"ab+", r"a(bc)?", r"\bab\b", r"(?s)a.*?c", r"(?<=a)b+", r"a(?=bc)", r"a(?!bc)", r"(?m)^b.*$", r"c$", r"b*",
    r"[ab]{3}", r"abc|b", r"(?i)AB", r"(.)\1", r"(?x) a b # note", r"a\s+b", r"\w+c", r"^a",
]  # fmt: skip


def whole(text, secrets, patterns):
    spans = [found.span() for rule in [*map(re.escape, secrets), *patterns] for found in re.finditer(rule, text)]
    result, shown = "", 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        result += text[shown:start] + "***" if start >= shown else ""
        shown = max(shown, end)
    return result + text[shown:]


@settings(max_examples=1000)
@given(
    st.lists(st.text("abc \n", max_size=6), max_size=8),
    st.lists(st.text("abc", min_size=1, max_size=5), max_size=3),
    st.lists(st.sampled_from(PATTERNS), max_size=2),
)
def test_pieces_are_redacted_as_the_whole_is(pieces, secrets, patterns):
    redactor = Redactor(rules_for(secrets, patterns))
    with patch.object(redaction, "_LOOK_BEHIND", 2):
        result = "".join(map(redactor.push, pieces)) + redactor.push("", last=True)
    assert result == whole("".join(pieces), secrets, patterns)
    assert not any(secret in result for secret in secrets)


def test_only_what_may_become_a_secret_is_held_back():
    redactor = Redactor(rules_for(["hunter2"], [r"sk-\w+"]))
    assert [redactor.push(piece) for piece in ("Name? ", "a hun", "t sk-1", "2 ")] == ["Name? ", "a ", "hunt ", "*** "]
