"""Text as the terms of keyword search. It needs no model and no dictionary.

Terms are stored, so a change here needs a migration that makes them anew.
"""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from operator import add

import regex
from Stemmer import Stemmer

TERM_BYTES = 8

# Scripts in which spaces do not set words apart.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = regex.compile(rf"({_UNSPACED}+)|([[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+)", regex.VERSION1)
_HAN = regex.compile(r"\p{Han}")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_COMMON = """a an and are as at be by can did do does for from has have how i in is it me my of on or s that the this to
was we what when where which who why will with you your 的 了 是 在 和 吗 呢 我 你 什 么 什么 怎 怎么 です ます すか"""
_COMMON_WORDS = frozenset(_COMMON.split())


def terms_of(text: str) -> bytes:
    """In order, and as often as they occur."""
    return b"".join(map(_term, _words(text)))


def terms_sought(query: str) -> bytes:
    """Each once. The commonest words count only when there are no others."""
    words = set(_words(query))
    return b"".join(sorted(set(map(_term, words - _COMMON_WORDS or words))))


def _words(text: str) -> Iterator[str]:
    """Unspaced text gives each pair of neighbours, and each ideograph, which may be a word by itself."""
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if len(unspaced) > 1:
            yield from map(add, unspaced, unspaced[1:])
            yield from _HAN.findall(unspaced)
        else:
            yield word or unspaced


@lru_cache(maxsize=1 << 16)
def _term(word: str) -> bytes:
    stem = Stemmer("english", 0).stemWord(unicodedata.normalize("NFD", word).translate(_ACCENTS))
    return hashlib.blake2b(stem.encode(), digest_size=TERM_BYTES).digest()
