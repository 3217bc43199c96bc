from hypothesis import given
from hypothesis import strategies as st

from tailrace import events
from tailrace_engine.core.masking import MASK, MaskFilter, Secrets
from tests.support.core import text_of

words = st.text("abc", min_size=1, max_size=4)


@given(st.lists(words, min_size=1, max_size=3), st.lists(words, max_size=10))
def test_the_stream_is_masked_the_same_however_it_is_cut(values, chunks):
    secrets, sent = Secrets(values), []
    mask = MaskFilter(secrets, sent.append)
    for chunk in chunks:
        mask.push(events.TextChunk(chunk, ()))
    mask.push(events.RunFinished("succeeded", {}, "", None, 0, 0, 0))
    assert text_of(sent) == secrets.mask("".join(chunks))
    assert not any(value in text_of(sent) for value in values)


def test_a_secret_is_found_in_keys_in_depth_and_in_escaped_form():
    masked = Secrets(['pa"ss']).mask({'pa"ss': [{"json": '{"k": "pa\\"ss"}'}], "n": 1})
    assert masked == {MASK: [{"json": f'{{"k": "{MASK}"}}'}], "n": 1}
