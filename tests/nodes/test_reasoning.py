import re

from hypothesis import given
from hypothesis import strategies as st

from tailrace.reasoning import Separator

pieces = st.sampled_from(["<think>", "</think>", "<THINK>", "<thi", "<", "a", "é", " ", "\n"])


@given(st.lists(pieces, max_size=12).map("".join), st.sets(st.integers(0, 60)))
def test_reasoning_is_separated_the_same_however_the_text_is_cut(text, cuts):
    separator, bounds = Separator(), [0, *sorted(cuts), 1000]
    deltas = [
        delta for index in range(len(bounds) - 1) for delta in separator.feed(text[bounds[index] : bounds[index + 1]])
    ]
    deltas += separator.finish()

    block = re.compile(r"<think>(.*?)(?:</think>|\Z)", re.DOTALL | re.IGNORECASE)
    assert "".join(delta.text for delta in deltas if not delta.reasoning) == block.sub("", text).strip()
    assert "".join(delta.text for delta in deltas if delta.reasoning) == "".join(block.findall(text))
    assert separator.reasoning == "\n".join(found.strip() for found in block.findall(text))
