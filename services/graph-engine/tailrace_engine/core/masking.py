"""Hides an app's secrets, by value, in everything that leaves a run."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tailrace import events
from tailrace.executions import Failure, Form, Log, Outcome, Write

MASK = "******"

T = TypeVar("T")

FIELDS_WITH_VALUES: dict[type[Struct], tuple[str, ...]] = {
    events.RunStarted: ("inputs",),
    events.RunFinished: ("outputs", "error", "citations"),
    events.NodeFinished: ("outcome",),
    events.NodeRetried: ("outcome",),
    events.RoundsOpened: ("inputs",),
    events.FormFilled: ("content", "fields"),
    events.FormRequested: ("form",),
    events.RunPaused: ("forms", "hold", "outputs"),
    events.AgentLogged: ("log",),
    Log: ("label", "error", "data"),
    Form: ("parts", "fields", "defaults"),
    Outcome: ("outputs", "inputs", "details", "writes", "failure", "citations"),
    Failure: ("message",),
    Write: ("value",),
}


class Secrets:
    def __init__(self, secrets: Iterable[str]) -> None:
        self.values = secrets = list(secrets)
        # Inside an object or array, a secret is written into text with JSON's or Python's escapes.
        spellings = {
            form
            for text in secrets
            for form in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1])
        }
        self._spellings = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._spellings)))

    def mask(self, value: T) -> T:
        masked: Any = value
        if isinstance(value, str):
            masked = self._pattern.sub(MASK, value)
        elif isinstance(value, dict):
            masked = {self.mask(key): self.mask(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            masked = type(value)(map(self.mask, value))
        elif isinstance(value, Struct) and (names := FIELDS_WITH_VALUES.get(type(value))):
            masked = replace(value, **{name: self.mask(getattr(value, name)) for name in names})
        return masked  # type: ignore[no-any-return]

    def mask_start(self, text: str) -> tuple[str, str]:
        """Masks unfinished text. Gives what is safe to send, and the end that may yet become a secret."""
        safe, position = [], 0
        unsure = self._unsure_from(text, 0)
        while (found := self._pattern.search(text, position)) and found.start() < unsure:
            safe += [text[position : found.start()], MASK]
            position = found.end()
            if position > unsure:
                unsure = self._unsure_from(text, position)
        return "".join([*safe, text[position:unsure]]), text[unsure:]

    def _unsure_from(self, text: str, position: int) -> int:
        for start in range(max(position, len(text) - len(self._spellings[0]) + 1), len(text)):
            end = text[start:]
            if any(spelling != end and spelling.startswith(end) for spelling in self._spellings):
                return start
        return len(text)


class MaskFilter:
    def __init__(self, secrets: Secrets, emit: Callable[[events.Event], None]) -> None:
        self._secrets = secrets
        self._emit = emit
        self._text = events.TextChunk("", ())  # Held back.
        self._reasoning: dict[str, str] = {}  # Held back, for each node.

    def push(self, event: events.Event) -> None:
        if isinstance(event, events.TextChunk):
            safe, held = self._secrets.mask_start(self._text.text + event.text)
            self._text = replace(event, text=held)
            if safe:
                self._emit(replace(event, text=safe))
        elif isinstance(event, events.TextReplaced):
            safe, held = self._secrets.mask_start(event.text)
            self._text = replace(self._text, text=held)
            self._emit(events.TextReplaced(safe))
        elif isinstance(event, events.ReasoningChunk):
            self._push_reasoning(event)
        else:
            if isinstance(event, events.RunFinished) and self._text.text:
                self._emit(replace(self._text, text=self._secrets.mask(self._text.text)))
            self._emit(self._secrets.mask(event))

    def _push_reasoning(self, event: events.ReasoningChunk) -> None:
        text = self._reasoning.pop(event.node.id, "") + event.text
        if event.last:
            safe = self._secrets.mask(text)
        else:
            safe, self._reasoning[event.node.id] = self._secrets.mask_start(text)
        if safe or event.last:
            self._emit(replace(event, text=safe))
