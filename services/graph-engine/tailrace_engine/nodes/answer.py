"""answer: text for the user. The gate sends it, often before this node runs."""

from __future__ import annotations

from tailrace.executions import Outcome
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
        text = "".join([part if isinstance(part, str) else as_markdown(scope.get(part)) for part in self._parts])
        return Outcome({"answer": text, "files": []})
