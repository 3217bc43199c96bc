"""Takes secrets out of a recording: the app's own, and the credentials that its run was given or has made."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from tailrace.files import is_file
from tailrace_engine.core.masking import MASK, Secrets

_NAME = r"(?:token|secret|passw(?:or)?d|cookie|authorization|(?:api|access|secret|private)[-_]?key)"
_CREDENTIAL = re.compile(rf"{_NAME}$", re.IGNORECASE)
# In JSON that is still text, and in the query of a link.
_IN_TEXT = re.compile(rf'{_NAME}"\s*:\s*"([^"]+)"|(?:{_NAME}|[?&]sig(?:n|nature)?)=([\w%.~+/=-]+)', re.IGNORECASE)
_OPAQUE = re.compile(r"[A-Za-z0-9+/=%_-]{16,}")
_SHORTEST = 6


class Scrubber:
    def __init__(self, secrets: Secrets | None, values: Iterable[Any], derived: Iterable[Any]) -> None:
        """`derived` is what code and templates have made of a secret, which may be an encoding or a signature."""
        found = {text for value in values for text in _credentials(value)}
        found |= {word for value in derived for text in _texts(value) for word in _OPAQUE.findall(text)}
        # The app's own are masked first, and so within these too.
        found = {masked for text in found if len(masked := secrets.mask(text) if secrets else text) >= _SHORTEST}
        self._secrets = secrets
        self._found = found | {json.dumps(text)[1:-1] for text in found}
        # There may be one for each round of a long loop, and a pattern would try them all at each character.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for text in self._found:
            self._lengths[text[:_SHORTEST]].add(len(text))

    def scrub(self, text: str) -> str:
        text = self._secrets.mask(text) if self._secrets else text
        pieces, done = [], 0
        for at in range(len(text) if self._found else 0):
            for length in self._lengths.get(text[at : at + _SHORTEST], ()):
                if at + length > done and text[at : at + length] in self._found:
                    pieces += [text[done:at], MASK] if at >= done else []
                    done = at + length
        return "".join([*pieces, text[done:]])

    def is_clean(self, value: Any) -> bool:
        return all(self.scrub(text) == text for text in _texts(value))


def _credentials(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (in_json or in_query for in_json, in_query in _IN_TEXT.findall(value))
    elif isinstance(value, list):
        for item in value:
            yield from _credentials(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from [item] if isinstance(item, str) and _CREDENTIAL.search(name) else _credentials(item)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and not is_file(value):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
