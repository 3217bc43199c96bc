"""A model's reasoning, which Dify writes into the text between <think> tags, and can take out again."""

from __future__ import annotations

import re

from tailrace.chat import Delta

OPEN, CLOSE = "<think>", "</think>"
_OPENING, _CLOSING, _EITHER = (re.compile(tag, re.IGNORECASE) for tag in (OPEN, CLOSE, f"{OPEN}|{CLOSE}"))


class Tagger:
    """Writes reasoning that a provider sends apart into the text, as models that tag it themselves do."""

    def __init__(self) -> None:
        self._thinking = False

    def feed(self, deltas: list[Delta]) -> list[str]:
        texts = []
        for delta in deltas:
            if delta.reasoning == self._thinking:
                texts.append(delta.text)
            else:
                texts.append((f"{OPEN}\n" if delta.reasoning else f"\n{CLOSE}") + delta.text)
                self._thinking = delta.reasoning
        return texts

    def finish(self) -> list[str]:
        return [f"\n{CLOSE}"] if self._thinking else []


class Separator:
    """Splits streamed text from its think blocks, however it is cut. The text comes out trimmed."""

    def __init__(self, nested: bool = False) -> None:
        self._inside = _EITHER if nested else _CLOSING
        self._blocks: list[list[str]] = []
        self._depth = 0
        self._maybe_tag = ""
        self._spoke = False
        self._spaces: list[str] = []  # Sent only if more text follows.

    @property
    def reasoning(self) -> str:
        return "\n".join("".join(block).strip() for block in self._blocks)

    def feed(self, text: str) -> list[Delta]:
        """An empty piece of reasoning ends a block."""
        text, deltas, position = self._maybe_tag + text, [], 0
        while tag := (self._inside if self._depth else _OPENING).search(text, position):
            deltas += self._take(text[position : tag.start()])
            position = tag.end()
            deltas += self._go_to(self._depth + (1 if tag[0].lower() == OPEN else -1))
        start = text.rfind("<", position)
        tags = (self._inside if self._depth else _OPENING).pattern.split("|")
        if start < 0 or not any(tag.startswith(text[start:].lower()) for tag in tags):
            start = len(text)
        self._maybe_tag = text[start:]
        return deltas + self._take(text[position:start])

    def finish(self) -> list[Delta]:
        return self._take(self._maybe_tag) + (self._go_to(0) if self._depth else [])

    def _go_to(self, depth: int) -> list[Delta]:
        if not self._depth:
            self._blocks.append([])
        self._depth = depth
        return [] if depth else [Delta("", reasoning=True)]

    def _take(self, text: str) -> list[Delta]:
        if self._depth:
            self._blocks[-1].append(text)
            return [Delta(text, reasoning=True)] if text else []
        text = text if self._spoke else text.lstrip()
        if not (words := text.rstrip()):
            self._spaces.append(text)
            return []
        delta = Delta("".join([*self._spaces, words]))
        self._spoke, self._spaces = True, [text[len(words) :]]
        return [delta]


def without_reasoning(text: str) -> str:
    separator = Separator()
    return "".join(delta.text for delta in separator.feed(text) + separator.finish() if not delta.reasoning)
