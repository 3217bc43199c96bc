"""Hides secrets in text that comes in pieces, just as if it had come whole."""

from __future__ import annotations

from collections.abc import Sequence

import regex

from tailrace_agents.shell.errors import ShellError

MASK = "***"
_LOOK_BEHIND = 1024
_PATIENCE_SECONDS = 10


class Rule:
    def __init__(self, pattern: str) -> None:
        self.whole = regex.compile(pattern)
        # This never matches. So a partial search finds the first place from which any attempt reaches the end.
        end_of_comment = "\n" if self.whole.flags & regex.VERBOSE else ""
        self._unfinished = regex.compile(rf"(?:{pattern}{end_of_comment})[\s\S](?!)", self.whole.flags)

    def unsure_from(self, text: str, position: int) -> int:
        """Matches that start before this are the same, whatever text follows."""
        found = self._unfinished.search(text, position, partial=True, timeout=_PATIENCE_SECONDS)
        return found.start() if found else len(text)


def rules_for(secrets: Sequence[str], patterns: Sequence[str]) -> list[Rule]:
    # A shell drops the white space around a value in many ways.
    rules = [Rule(regex.escape(value)) for value in {secret.strip() for secret in secrets} if value]
    for number, pattern in enumerate(patterns, 1):
        try:
            rules.append(Rule(pattern))
        except regex.error as error:
            raise ShellError(f"The pattern {number} of shell.redact is not a regular expression: {error}.") from None
    return rules


class Redactor:
    """Each rule sees the text as it was, so that no mask can break up another rule's match."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._text = ""
        self._shown = 0  # The text before this has been given out or masked.
        self._positions = dict.fromkeys(rules, 0)

    def push(self, piece: str, last: bool = False) -> str:
        """Holds back an end that may yet become a secret. Raises TimeoutError."""
        text = self._text = self._text + piece
        unsure = [] if last else [rule.unsure_from(text, position) for rule, position in self._positions.items()]
        sure = min(unsure, default=len(text))
        parts = []
        for start, end in sorted(span for rule in self._positions for span in self._advance(rule, sure)):
            if start >= self._shown:
                parts += [text[self._shown : start], MASK]
            self._shown = max(self._shown, end)
        parts.append(text[self._shown : sure])
        self._shown = max(self._shown, sure)
        self._forget(max(sure - _LOOK_BEHIND, 0))
        return "".join(parts)

    def _advance(self, rule: Rule, sure: int) -> list[tuple[int, int]]:
        spans, position = [], self._positions[rule]
        for found in rule.whole.finditer(self._text, position, timeout=_PATIENCE_SECONDS):
            if found.start() >= sure:
                break
            if found.end() > found.start():
                spans.append(found.span())
                position = found.end()
        self._positions[rule] = max(position, sure)
        return spans

    def _forget(self, length: int) -> None:
        self._text = self._text[length:]
        self._shown -= length
        self._positions = {rule: position - length for rule, position in self._positions.items()}
