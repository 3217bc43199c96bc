"""A case, checked against its app: each of its turns as a scene that is ready to play."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tailrace.executions import Values
from tailrace.files import files_in
from tailrace_dsl import value_types
from tailrace_dsl.problems import Location
from tailrace_engine.cases.files import CaseFiles
from tailrace_engine.cases.format import Finding, Mistakes, Nested, NodeExpectation, Stated, suggestion
from tailrace_engine.cases.replies import entered
from tailrace_engine.cases.script import Cast, Script
from tailrace_engine.core.entries import Key
from tailrace_engine.core.masking import MASK
from tailrace_engine.nodes.start import Input, InputError

_NO_ID = "00000000-0000-7000-8000-000000000000"
# What differs in every real run is the same in every case, unless the case says otherwise.
SYSTEM: Values = {
    **dict.fromkeys(("app_id", "workflow_id", "workflow_run_id", "conversation_id"), _NO_ID),
    "timestamp": 1_700_000_000,
    "dialogue_count": 1,
}


class _Checked:
    def __init__(self, cast: Cast, files: CaseFiles) -> None:
        self.cast, self.files = cast, files
        self.mistakes: list[Finding] = []

    @contextmanager
    def _noting(self, location: Location) -> Iterator[None]:
        try:
            yield
        except Mistakes as mistakes:
            self.mistakes += mistakes.findings
        except InputError as error:
            self.mistakes.append(Finding(location, str(error)))

    def _known(self, what: str, entries: Mapping[str, Stated], known: Mapping[str, Any]) -> Values:
        for name in sorted(entries.keys() - known.keys()):
            message = f"The app has no {what} {name}. {suggestion(name, known)}"
            self.mistakes.append(Finding(entries[name].location, message))
        return {name: stated.value for name, stated in entries.items() if name in known}


class Play(_Checked):
    """A case: what it starts from, and its scenes."""

    def __init__(self, case: Nested, cast: Cast, files: CaseFiles) -> None:
        super().__init__(cast, files)
        program = cast.program
        self.user: str = case.setting("user")
        self.history = case.setting("history")
        self.system = self._known("system variable", case.entries("system"), SYSTEM)
        blank = {need.name: MASK for need in program.needs if need.kind == "secret"}
        given = self._known("environment variable", case.entries("env"), program.plan.environment)
        self.environment = program.plan.environment | blank | given
        self.variables = program.variables_from(self._variables(case.entries("variables")))
        if self.history and not program.is_chat:
            self.mistakes.append(Finding((*case.location, "history"), "The app is no chat, so it has no history."))
        self.scenes = [Scene(turn, cast, files) for turn in case.inner("turns")]
        found = self.mistakes + [one for scene in self.scenes for one in scene.mistakes]
        self.mistakes = list({one.message: one for one in reversed(found)}.values())[::-1]

    def _variables(self, entries: Mapping[str, Stated]) -> Values:
        types = {one.name: one.value_type for one in self.cast.program.conversation_variables}
        values = self._known("conversation variable", entries, types)
        values = {name: self.files.resolved(value, "file" in types[name]) for name, value in values.items()}
        for name, value in values.items():
            if not value_types.fits(value, types[name]):
                self.mistakes.append(Finding(entries[name].location, f"{name} should be of the type {types[name]}."))
        return values


class Scene(_Checked):
    """A turn: what starts its run, its replies, and what it expects."""

    def __init__(self, turn: Nested, cast: Cast, files: CaseFiles) -> None:
        super().__init__(cast, files)
        self.turn, self.location = turn.own, turn.location
        self.entry = cast.program.start.id
        self.inputs: Values = {}
        self.attachments = list(map(files.value, self.turn.files))
        self.script = Script(cast, files)
        self.stamps: dict[Key, Stated] = {}
        self.path: list[str] | None = None
        self.nodes: list[tuple[Key, NodeExpectation, Location]] = []
        with self._noting((*self.location, "inputs")):
            self._read_request(turn.entries("inputs"))
        self.can_start = not self.mistakes
        for text, stated in turn.entries("replies").items():
            with self._noting(stated.location):
                self.script.add(text, stated)
        for text, stated in turn.entries("recorded").items():
            with self._noting(stated.location):
                self.stamps[cast.key(text, stated.location)] = stated
        self._read_expectation((*self.location, "expect"))

    def _read_request(self, entries: Mapping[str, Stated]) -> None:
        program, turn = self.cast.program, self.turn
        if turn.trigger:
            self.entry = self.cast.key(turn.trigger, (*self.location, "trigger"))[0]
            if self.entry not in program.entries:
                raise Mistakes(Finding((*self.location, "trigger"), f"No run can begin at {turn.trigger}."))
        if program.is_chat and not turn.query:
            raise Mistakes(Finding(self.location, "The app is a chat, so the turn needs a query."))
        if program.mode == "workflow" and turn.query:
            raise Mistakes(Finding((*self.location, "query"), "The app is a workflow, which takes no query."))
        if self.attachments:
            if program.attachments is None:
                raise Mistakes(Finding((*self.location, "files"), "The app takes no files with a message."))
            _checked(program.attachments, self.attachments)
        if self.cast.nodes[self.entry].type != "start":  # A trigger's outputs are given as they are.
            self.inputs = {name: self.files.resolved(stated.value) for name, stated in entries.items()}
            return
        declared = {one.variable: one for one in program.entries[self.entry].inputs}
        given = self._known("input", entries, declared)
        for name, one in declared.items():
            with self._noting(entries[name].location if name in entries else (*self.location, "inputs")):
                self.inputs[name] = _checked(one, entered(given.get(name), one.type, self.files))

    def _read_expectation(self, location: Location) -> None:
        expect = self.turn.expect
        if expect.path is not None:
            self.path = []
            for index, text in enumerate(expect.path):
                with self._noting(location):
                    self.path.append(self.cast.key(text, (*location, "path", index))[0])
        for text, expected in expect.nodes.items():
            with self._noting(location):
                place = (*location, "nodes", text)
                self.nodes.append((self.cast.key(text, place), expected, place))


def _checked(declared: Input, value: Any) -> Any:
    value = declared.check(value)
    if declared.type.startswith("file"):
        if len(files := files_in(value)) != (len(value) if isinstance(value, list) else value is not None):
            raise InputError(f"The input {declared.variable} takes the path of a file.")
        for file in files:
            declared.check_kind(file)
    return value
