"""Keyword moderation. It is part of the fold, so a replay gives the same stream."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tailrace import events
from tailrace.executions import Form
from tailrace.files import is_file
from tailrace_dsl.features import KeywordRules
from tailrace_engine.core.masking import FIELDS_WITH_VALUES

T = TypeVar("T")


def texts_in(value: Any) -> Iterator[str]:
    """What a person would read in a value. Of a file, that is its name."""
    if is_file(value):
        yield str(value.get("filename"))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value)


class Moderation:
    def __init__(self, rules: KeywordRules) -> None:
        self.inputs, self.outputs = rules.inputs_config, rules.outputs_config
        self._words = sorted(word.casefold() for word in rules.words)
        self._longest = max(map(len, self._words))

    def flags(self, text: str) -> bool:
        folded = text.casefold()
        return any(word in folded for word in self._words)

    def refuses(self, *given: Any) -> bool:
        return self.inputs.enabled and any(map(self.flags, texts_in(list(given))))

    def unsure(self, text: str) -> int:
        """How many characters at the end of a text may yet become a keyword."""
        folded, words = text[-self._longest :].casefold(), self._words
        for start in range(len(folded)):
            index = bisect_left(words, end := folded[start:])
            if index < len(words) and words[index].startswith(end):
                return min(len(end), len(text))
        return 0

    def clean(self, value: T) -> T:
        """With the preset response in place of each text that holds a keyword, if outputs are moderated."""
        return self._clean(value) if self.outputs.enabled else value

    def _clean(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.outputs.preset_response if self.flags(value) else value
        if isinstance(value, dict) and not is_file(value):
            return {key: self._clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._clean, value))
        if isinstance(value, Form):
            return self._clean_form(value)
        if isinstance(value, Struct) and (names := FIELDS_WITH_VALUES.get(type(value))):
            return replace(value, **{name: self._clean(getattr(value, name)) for name in names})
        return value

    def _clean_form(self, form: Form) -> Form:
        """The names and types of its fields stay, or it could not be answered."""
        parts = [part if index % 2 else self._clean(part) for index, part in enumerate(form.parts)]
        fields = [
            field | {"option_source": source | {"value": self._clean(source["value"])}}
            if (source := field.get("option_source"))
            else field
            for field in form.fields
        ]
        return replace(form, parts=parts, fields=fields, defaults=self._clean(form.defaults))


class _Stream(Struct):
    """One text that arrives in pieces."""

    flagged: bool = False
    unsure: str = ""
    """Its end, which may yet become a keyword."""
    flushed: int = 0
    """How much of that was sent all the same."""

    def add(self, piece: str, moderation: Moderation) -> str:
        """Gives what is now known to be clean."""
        text = self.unsure + piece
        self.flagged = self.flagged or moderation.flags(text)
        if self.flagged:
            self.unsure = ""
            return ""
        sure = len(text) - moderation.unsure(text)
        clean = text[self.flushed : sure]
        self.unsure, self.flushed = text[sure:], max(0, self.flushed - sure)
        return clean

    def flush(self) -> str:
        rest, self.flushed = self.unsure[self.flushed :], len(self.unsure)
        return rest


class ModerationFilter:
    def __init__(self, moderation: Moderation, answers: bool, emit: Callable[[events.Event], None]) -> None:
        self.refused = False
        """The run's inputs hold a keyword. The fold sets this, and ends the run as it begins."""
        self._moderation = moderation
        self._answers = answers
        self._emit = emit
        self._text = _Stream()
        self._selector: tuple[str, ...] = ()
        self._reasoning: dict[str, _Stream] = defaultdict(_Stream)

    def push(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self._emit(event)
        elif self.refused:
            self._refuse(event)
        elif not self._moderation.outputs.enabled:
            self._emit(event)
        elif isinstance(event, events.TextChunk | events.TextReplaced):
            self._push_text(event)
        elif isinstance(event, events.ReasoningChunk):
            self._push_reasoning(event)
        else:
            if isinstance(event, events.RunPaused | events.RunFinished) and (rest := self._text.flush()):
                self._emit(events.TextChunk(rest, self._selector))
            self._emit(self._moderation.clean(event))

    def _refuse(self, event: events.Event) -> None:
        if isinstance(event, events.RunFinished):
            if self._answers:
                self._emit(events.TextChunk(preset := self._moderation.inputs.preset_response, ()))
                event = replace(event, outputs={"answer": preset, "files": []})
            self._emit(event)

    def _push_text(self, event: events.TextChunk | events.TextReplaced) -> None:
        if isinstance(event, events.TextReplaced):
            self._text = _Stream()
        elif self._text.flagged:
            return
        else:
            self._selector = event.selector
        clean = self._text.add(event.text, self._moderation)
        if self._text.flagged:
            self._emit(events.TextReplaced(self._moderation.outputs.preset_response, moderated=True))
        elif clean or isinstance(event, events.TextReplaced):
            self._emit(replace(event, text=clean))

    def _push_reasoning(self, event: events.ReasoningChunk) -> None:
        clean = self._reasoning[event.node.id].add(event.text, self._moderation)
        if event.last:
            clean += self._reasoning.pop(event.node.id).flush()
        if clean or event.last:
            self._emit(replace(event, text=clean))
