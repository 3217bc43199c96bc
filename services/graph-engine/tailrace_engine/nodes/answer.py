"""answer: text for the user. The gate sends it, often before this node runs."""

from __future__ import annotations

from tailrace.executions import Outcome
from tailrace.files import files_in
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.references import split_references
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import as_markdown


class Config(Shape):
    answer: Text = ""


class Answer(Inline):
    gives = "answer"

    def __init__(self, config: Config) -> None:
        self.shows = self._parts = split_references(config.answer)

    def compute(self, scope: Scope) -> Outcome:
        values = [part if isinstance(part, str) else scope.get(part) for part in self._parts]
        files = [file for value in values for file in files_in(value)]
        return Outcome({"answer": "".join(map(as_markdown, values)), "files": files})
