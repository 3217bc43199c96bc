"""answer: text for the user. The gate sends it, often before this node runs."""

from __future__ import annotations

from tailrace.executions import Outcome
from tailrace.files import files_in
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template


class Config(Shape):
    answer: Text = ""


class Answer(Inline):
    gives = "answer"

    def __init__(self, config: Config) -> None:
        self._template = Template(config.answer)
        self.shows = self._template.parts

    def compute(self, scope: Scope) -> Outcome:
        files = [file for selector in self._template.selectors for file in files_in(scope.get(selector))]
        return Outcome({"answer": self._template.render_markdown(scope), "files": files})
