"""Reads a ReAct reply as it streams, with the same result however it is cut."""

from __future__ import annotations

import ast
import json
import re
from typing import Any, NamedTuple, cast

import msgspec

from tailrace.chat import Delta
from tailrace.reasoning import Separator
from tailrace_models.repair import repaired


def _marker(words: str) -> str:
    """After a space or at the start, perhaps in bold, with a colon of either width."""
    return rf"(?<!\S)(?:\*\*(?:{words})(?:\*\* ?[:：]| ?[:：]\*\*)|(?:{words}) ?[:：])"


_FINAL = "final[ _]?answer"
# In mid-sentence, "the final answer:" is part of a thought. A heading needs no colon.
_FINAL_MARKER = "|".join(
    [
        rf"(?<![^\n])[ \t#]{{0,8}}{_marker(_FINAL)}",
        _marker("(?-i:Final[ _]?Answer|FINAL[ _]?ANSWER|finalanswer)"),
        r"(?<=[.!?。])(?-i:Final Answer):",
        rf"(?<![^\n])#{{1,4}} {_FINAL}\r?\n",
    ]
)
_MARKERS = re.compile(
    f"(?P<final>{_FINAL_MARKER})|(?P<action>{_marker('action')}|<tool_call>)|(?P<json>{{)|(?P<fence>\\A```)",
    re.IGNORECASE,
)
_THOUGHT = re.compile(_marker("thought"), re.IGNORECASE)
_INPUT = re.compile(_marker("action[ _]?input"), re.IGNORECASE)
_AFTER_INPUT = re.compile(rf"\n[^\S\n]*+{_marker(f'observation|thought|action|{_FINAL}')}", re.IGNORECASE)
_FENCE = re.compile(r"\s*(?:```\w*)?\s*")
_NAME = re.compile(r"""[`"'*]*([\w.\-]+)[`"'*]*(?:\(\))?[ \t]*(?=$|\r?\n|[({]|\**action[ _]?input)""", re.IGNORECASE)
_CALL = re.compile(r"([\w.\-]+)(?:\[(.*)\]|\((\w+ ?=.*)\))[ \t]*(?=$|\r?\n)")
_LONGEST_MARKER = 32
_MOST_TRIES = 50
_decoder = json.JSONDecoder(strict=False)  # Models put raw newlines in strings.


class Action(NamedTuple):
    name: str
    input: Any


class Parser:
    """`feed` and `finish` give the next part of the final answer. After `finish`, the rest is in the attributes."""

    def __init__(self) -> None:
        self.thought = ""
        self.action: Action | None = None
        self._separator = Separator(nested=True)
        self._text = ""
        self._searched = 0
        self._undecidable = False
        self._answering = False
        self._spoke = False

    def feed(self, text: str) -> str:
        return self._take(self._separator.feed(text))

    def finish(self) -> str:
        answer = self._take(self._separator.finish())
        return answer if self._answering else self._read_whole()

    def _take(self, deltas: list[Delta]) -> str:
        text = "".join(delta.text for delta in deltas if not delta.reasoning)
        if self._answering:
            return self._say(text)
        self._text += text
        if self._undecidable:
            return ""
        found = _MARKERS.search(self._text, self._searched)
        self._searched = max(0, len(self._text) - _LONGEST_MARKER)
        if found and found["final"]:
            self._answering, self.thought = True, _clean(self._text[: found.start()])
            return self._say(self._text[found.end() :])
        self._undecidable = found is not None  # Whether that is an action shows only when the reply is whole.
        return ""

    def _say(self, text: str) -> str:
        text = text if self._spoke else text.lstrip()
        self._spoke = self._spoke or bool(text)
        return text

    def _read_whole(self) -> str:
        text, tries = self._text, 0
        if text.startswith("```") and text.count("```") == 2 and re.search(_FINAL_MARKER, text, re.IGNORECASE):
            text = text.removesuffix("```")
        for found in _MARKERS.finditer(text):
            if found["final"]:
                action: Action | None = Action("final answer", text[found.end() :].strip())
            elif (tries := tries + 1) > _MOST_TRIES:
                continue
            else:
                action = _after_marker(text, found) if found["action"] else _blob(text, found.start(), strict=True)
            if action is not None:
                self.thought = _clean(text[: found.start()])
                if re.fullmatch(_FINAL, action.name, re.IGNORECASE):
                    return (
                        action.input if isinstance(action.input, str) else json.dumps(action.input, ensure_ascii=False)
                    )
                self.action = action
                return ""
        self.thought = _THOUGHT.sub("", text, count=1).strip() if _THOUGHT.match(text) else text
        return self.thought


def _after_marker(text: str, marker: re.Match[str]) -> Action | None:
    start = _skip_fence(text, marker.end())
    if text[start : start + 1] in ("{", "["):
        # One that cannot be read goes back to the model as an error, and never to the user as an answer.
        action, given = _blob(text, start, strict=False) or Action("", text[start:]), _INPUT.search(text, start)
        return Action(action.name, _input(text, given.end())) if given and action.input == {} else action
    if final := re.compile(rf"{_FINAL}\**:?", re.IGNORECASE).match(text, start):
        return Action("final answer", text[(_INPUT.search(text, start) or final).end() :].strip())
    if call := _CALL.match(text, start):
        return Action(call[1], call[2] if call[3] is None else _keywords(call[3]))
    return _named(text, start, marker)


def _named(text: str, start: int, marker: re.Match[str]) -> Action | None:
    line = text[start:].partition("\n")[0]
    if " " in line.strip() and (given := _INPUT.match(text, _skip_fence(text, start + len(line)))):
        return Action(line.strip(), _input(text, given.end()))
    named = _NAME.match(text, start)
    if named is None or named[1].lower() in ("none", "null"):
        return None
    following = _skip_fence(text, named.end())
    if given := _INPUT.match(text, following):
        return Action(named[1], _input(text, given.end()))
    if text[following : following + 1] in ("{", "("):
        return Action(named[1], _input(text, following + (text[following] == "(")))
    begins_a_line = not text[text.rfind("\n", 0, marker.start()) + 1 : marker.start()].strip()
    return Action(named[1], {}) if begins_a_line else None


def _blob(text: str, start: int, strict: bool) -> Action | None:
    """`strict` is for JSON that no marker has announced, and that may be part of an answer."""
    found = _json_at(text, start, repair=not strict)
    found = found[0] if isinstance(found, list) and found else found
    if not isinstance(found, dict) or (strict and not {"action", "action_input"} <= found.keys()):
        return None
    given = next((key for key in found if "input" in key.lower() or key in ("arguments", "args", "parameters")), None)
    keys = [key for key in ("action", "tool", "name", *found) if key != given and isinstance(found.get(key), str)]
    if not keys:
        return None
    is_answer = re.fullmatch(_FINAL, found[keys[0]], re.IGNORECASE)
    rest = {key: value for key, value in found.items() if key not in (keys[0], "thought")}
    value = found.get(given, next(iter(rest.values()), "") if is_answer else rest)
    parsed = _json_at(value.strip(), 0, repair=False) if isinstance(value, str) and not is_answer else None
    return Action(found[keys[0]], parsed if isinstance(parsed, dict) else value)


def _keywords(written: str) -> Any:
    try:
        call = cast(ast.Call, ast.parse(f"f({written})", mode="eval").body)
        return msgspec.to_builtins(
            {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}, str_keys=True
        )
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        return written


def _input(text: str, start: int) -> Any:
    start = _skip_fence(text, start)
    if text[start : start + 1] in ("{", '"') and (value := _json_at(text, start, repair=True)) is not None:
        return value
    return _AFTER_INPUT.split(text[start:], maxsplit=1)[0].strip().removesuffix("```").strip() or {}


def _json_at(text: str, start: int, repair: bool) -> Any:
    try:
        value = _decoder.raw_decode(text, start)[0]
    except RecursionError:
        return None
    except ValueError:
        loose = _AFTER_INPUT.split(text[start:], maxsplit=1)[0].strip().removesuffix("```").strip()
        # Quotes and commas are mended. A reply that was cut off is not, as its arguments would be wrong.
        if not repair or not loose.endswith(("}", "]")) or loose.count("{") > loose.count("}"):
            return None
        try:
            value = json.loads(repaired(loose))
        except (ValueError, RecursionError):
            return None
    try:
        return msgspec.json.decode(msgspec.json.encode(value))  # Without NaN and half characters.
    except (ValueError, RecursionError):
        return None


def _skip_fence(text: str, position: int) -> int:
    return found.end() if (found := _FENCE.match(text, position)) else position


def _clean(thought: str) -> str:
    return re.sub(r"```\w*+\s*+\[?\s*+$", "", _THOUGHT.sub("", thought)).strip()
