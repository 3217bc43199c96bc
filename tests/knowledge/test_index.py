from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailrace_tools.knowledge.index import Entry, Index
from tailrace_tools.knowledge.splitting import Cleaning, Rules, Segmentation, segments_of, split
from tailrace_tools.knowledge.terms import terms_of

TEXTS = [
    "退款将在五个工作日内到账。",
    "猫喜欢吃鱼。",
    "東京タワーは港区にあります。",
    "パスワードを忘れた場合は再設定してください。",
    "환불은 5일이 걸립니다.",
    "The café's policies on ＷｉＦｉ6路由器.",
]


def changed(index, texts, revised):
    """`texts` are those of every document, each with its revision, and `revised` names the new ones."""
    documents = {name: SimpleNamespace(id=name, revision=revision) for name, (revision, _) in texts.items()}
    entries = [
        Entry(f"{name}.{place}", "", (name, texts[name][0]), terms_of(text), vector_of(text))
        for name in revised
        for place, text in enumerate(texts[name][1])
    ]
    return index.changed(documents, entries)


def vector_of(text):
    return np.array([np.cos(len(text) / 20), np.sin(len(text) / 20)], "<f4").tobytes()


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("怎么退款", 0),
        ("猫吃什么", 1),
        ("タワーはどこ", 2),
        ("ﾊﾟｽﾜｰﾄﾞ", 3),
        ("환불", 4),
        ("CAFE policy", 5),
        ("wifi6", 5),
        ("路由", 5),
    ],
)
def test_keywords_are_found_in_any_script(query, place):
    index = changed(Index(2), {"d": (1, TEXTS)}, ["d"])
    assert index.search(query, None, 0, 1)[0].segment_id == f"d.{place}"
    assert index.search("what is the weather", None, 0, 1) == []


chunks = st.lists(st.lists(st.sampled_from(["red", "green", "blue", "."]), max_size=5).map(" ".join), max_size=6)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.none() | chunks), max_size=12))
def test_an_index_that_was_changed_scores_as_one_that_is_new(changes):
    index, texts = Index(2), {}
    for revision, (name, new) in enumerate(changes):
        texts.pop(name, None)
        if new is not None:
            texts[name] = revision, new
        index = changed(index, texts, {name} & set(texts))

    def scores(index):
        return {match.segment_id: match.score for match in index.search("red blue", vector_of("x"), 0.5, 100)}

    assert scores(index) == pytest.approx(scores(changed(Index(2), texts, texts)), abs=1e-5)


def test_a_new_document_leaves_the_large_blocks_as_they_are():
    texts = {"large": (0, ["red"] * 1000)}
    index = changed(Index(2), texts, texts)
    (large,) = index._blocks
    for number in range(100):
        texts[str(number)] = 0, ["blue"]
        index = changed(index, texts, [str(number)])
    assert large in index._blocks
    assert len(index._blocks) < 9


@given(st.text("ab 。\n#|", max_size=200), st.sampled_from(["", "\\n", "\n\n"]), st.booleans())
def test_splitting_loses_nothing_and_keeps_to_the_size(text, separator, is_markdown):
    pieces = list(split(text, Segmentation(separator, 20), is_markdown))
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= 20 for piece in pieces)


def test_a_long_text_is_cut_between_words():
    words = [f"word{number}" for number in range(20_000)]
    assert " ".join(split(" ".join(words), Segmentation())).split() == words


def test_rows_get_their_headers_and_cleaning_is_applied():
    table = "Title\n\n| a | b |\n| --- | --- |\n| 1 | x\\|y |\n|  | 2 |"
    assert list(segments_of(table, ".csv", Rules(), False)) == ["Title", "a: 1\nb: x|y", "b: 2"]
    rules = Rules((Cleaning("remove_urls_emails", True), Cleaning("remove_extra_spaces", True)))
    assert list(segments_of("See https://a.example/x or me@a.example now", ".txt", rules, False)) == ["See or now"]
