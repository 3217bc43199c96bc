"""A file of cases. `docs/testing.md` describes it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, ValidationError

from tailrace.executions import Values
from tailrace_dsl.fields import as_text
from tailrace_dsl.problems import Location
from tailrace_engine.core.entries import Key

_KEY = re.compile(r"(.+?)((?:\[\d{1,9}\])*)", re.DOTALL)

# A fraction is refused, since 1.10 would lose its zero.
Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, float) else as_text(value))]
# A section is null once its last line is deleted.
Section = Annotated[Values, BeforeValidator(lambda value: {} if value is None else value)]


class Finding(NamedTuple):
    """What is wrong with a case, or with what the app did in it."""

    location: Location
    message: str
    detail: str = ""
    node_id: str = ""


class Mistakes(Exception):
    """The case cannot be run as it is written."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message)
        self.findings = findings


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class NodeExpectation(Strict):
    status: Literal["succeeded", "partial-succeeded", "failed", "stopped", "waiting", "skipped"] | None = None
    runs: NonNegativeInt | None = None
    outputs: Values = {}
    inputs: Values = {}
    error: Any = None
    prompt: Any = None
    request: Any = None


class Expectation(Strict):
    status: Literal["succeeded", "partial-succeeded", "failed", "stopped", "paused"] | None = None
    error: Any = None
    answer: Any = None
    outputs: Values = {}
    variables: Values = {}
    path: list[Text] | None = None
    nodes: dict[str, NodeExpectation] = {}


class Exchange(Strict):
    query: Text
    answer: Text


class Content(Strict):
    text: Text | None = None
    base64: str | None = None
    size: NonNegativeInt = 0
    """Of a file whose bytes are left out."""
    mime_type: str = ""


class Turn(Strict):
    inputs: Section = {}
    replies: Section = {}
    query: Text = ""
    files: list[Text] = []
    trigger: Text = ""
    expect: Expectation = Expectation()
    recorded: Annotated[dict[str, str], BeforeValidator(lambda value: value or {})] = {}


class Case(Turn):
    name: Text = ""
    user: Text = "tester"
    env: Section = {}
    system: Section = {}
    history: list[Exchange] = []
    variables: Section = {}
    turns: list[Turn] = Field([], min_length=1)


class CaseFile(Case):
    app: Text = ""
    contents: dict[str, Content] = {}
    cases: list[Case] = Field([], min_length=1)


_ENTRIES: dict[str, type[Strict]] = {
    "cases": Case,
    "turns": Turn,
    "history": Exchange,
    "contents": Content,
    "nodes": NodeExpectation,
}


class Stated(NamedTuple):
    value: Any
    location: Location


class Nested:
    """A case or a turn, with all that it inherits from what is around it."""

    def __init__(self, own: Turn, location: Location = (), outer: Nested | None = None) -> None:
        self.own, self.location, self._outer = own, location, outer

    def entries(self, section: str) -> dict[str, Stated]:
        own = getattr(self.own, section, {})
        inherited = self._outer.entries(section) if self._outer else {}
        return inherited | {key: Stated(value, (*self.location, section, key)) for key, value in own.items()}

    def setting(self, name: str) -> Any:
        if self._outer and name not in self.own.model_fields_set:
            return self._outer.setting(name)
        return getattr(self.own, name)

    def inner(self, section: Literal["cases", "turns"]) -> list[Nested]:
        """Without that section, it is its own only case or turn."""
        listed = getattr(self.own, section, [])
        return [Nested(one, (*self.location, section, index), self) for index, one in enumerate(listed)] or [self]


def load_cases(value: Any) -> CaseFile:
    """Raises Mistakes."""
    if not isinstance(value, dict) or not value.keys() - {"app", "name"}:
        raise Mistakes(Finding((), "The file has no case. Give it `inputs`, `query`, `expect` or `cases`."))
    try:
        file = CaseFile.model_validate(value)
    except ValidationError as error:
        raise Mistakes(*map(_finding, error.errors(include_input=False))) from None
    if misplaced := list(_misplaced(file, ())):
        raise Mistakes(*misplaced)
    return file


def parse_key(text: str) -> Key:
    """`llm[2]` is the node llm in round 2."""
    found = _KEY.fullmatch(text)
    return (found[1], tuple(map(int, re.findall(r"\d+", found[2])))) if found else (text, ())


def key_text(key: Key) -> str:
    return key[0] + "".join(f"[{index}]" for index in key[1])


def suggestion(wrong: str, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(wrong, names, 1)
    return f"Did you mean {close[0]}?" if close else f"There are: {', '.join(names) or 'none'}."


def _misplaced(case: Case, location: Location) -> Iterator[Finding]:
    """What no case or turn would inherit, and so would have no effect."""
    cases = case.cases if isinstance(case, CaseFile) else []
    if cases or case.turns:
        own = {"query", "files", "trigger", "expect", "recorded", *(["turns"] if cases else [])}
        for name in sorted(own & case.model_fields_set):
            yield Finding((*location, name), f"{name} belongs inside one of the {'cases' if cases else 'turns'}.")
    for index, inner in enumerate(cases):
        yield from _misplaced(inner, ("cases", index))


def _finding(error: Any) -> Finding:
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        return Finding(location, f"There is no key {location[-1]} here. {suggestion(location[-1], _keys(location))}")
    name = next((key for key in reversed(location) if isinstance(key, str)), "")
    plain = {
        "missing": "is missing",
        "model_type": "should be a mapping",
        "dict_type": "should be a mapping",
        "string_type": "should be text. Put it in quotes",
        "too_short": "is empty",
    }
    return Finding(location, f"{name} {plain.get(error['type']) or error['msg'].removeprefix('Input ')}.")


def _keys(location: Location) -> Iterable[str]:
    """That the mapping around this key may have."""
    if len(location) > 2:
        return _ENTRIES.get(str(location[-3]), Expectation).model_fields
    return (Expectation if len(location) == 2 else CaseFile).model_fields
