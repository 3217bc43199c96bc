"""A run's state, as its message and as its line in the log."""

from __future__ import annotations

import re

from tailrace.events import FormFilled, FormRequested
from tailrace.executions import Node, Values
from tailrace_dsl.agents import AGENT_NODE
from tailrace_engine.core.fold import Fold
from tailrace_engine.core.forms import form_ending
from tailrace_engine.core.moderation import texts_in
from tailrace_engine.core.text import as_text
from tailrace_engine.running.replay import Replay
from tailrace_engine.store.logs import Summary
from tailrace_engine.store.messages import Answer, Content, Details, Question, Round

# Of the inputs, and again of the outputs. With no bound, a large run would be stored twice.
_SEARCHED_CHARACTERS = 4000
_SLOT = re.compile(r"\{\{(\w+)\}\}")


def summary_of(state: Replay) -> Summary:
    fold, seen = state.fold, state.fold.highlights
    failures, error = (seen.finished.failures, seen.finished.error) if seen.finished else (0, "")
    entry = next((step.type for step in fold.plan.graph.entries if fold.begun and step.id == fold.begun.entry), "")
    words = f"{state.header.end_user}\n{_words([seen.query, seen.inputs])}\n{_words(seen.outputs)}"
    return Summary(failures, error, entry.partition("trigger-")[2], words)


def content_of(state: Replay) -> Content:
    fold, scope = state.fold, state.fold.scheduler.scope
    rounds = () if state.version.program.mode == "advanced-chat" else scope.get((AGENT_NODE, "tool_calls"), ())
    return Content(
        scope.get(("sys", "query")),
        fold.highlights.outputs.get("answer", "") if state.status == "running" else fold.answer,
        scope.get(("sys", "files")),
        fold.plan.secrets.mask(rounds) if fold.plan.secrets else rounds,
        fold.refused,
    )


def details_of(state: Replay) -> Details:
    fold, seen, program = state.fold, state.fold.highlights, state.version.program
    details = Details(
        state.header.created_at,
        state.status,
        seen.finished.error if seen.finished else "",
        seen.inputs,
        seen.outputs.get("files", []),
        citations=list(seen.finished.citations) if seen.finished else [],
        questions=[_question(fold, requested) for requested in seen.forms],
        usage=fold.scheduler.usage,
    )
    if program.mode != "advanced-chat":
        details.rounds = [Round(one.execution.index, one.started_at, one.log) for one in seen.rounds.values()]
    if fold.begun and fold.begun.system["dialogue_count"] == 1:
        details.introduction = _filled_in(program.features.opening_statement, seen.inputs)
        details.auto_name = fold.begun.auto_name
    return details


def _question(fold: Fold, requested: FormRequested) -> Question:
    node, outcome = requested.execution.node, fold.highlights.answers.get(requested.form.token)
    question = Question(requested.execution.index, Node(node.id, node.type, node.title), requested.form, None)
    if outcome and isinstance(filled := fold.shown(form_ending(node, outcome, 0)), FormFilled):
        question.answer = Answer(filled.action_id, filled.action_title, filled.content, filled.fields)
    return question


def _filled_in(statement: str, inputs: Values) -> str:
    """A name that the app does not declare stays as it is."""
    return _SLOT.sub(lambda slot: as_text(inputs[slot[1]]) if slot[1] in inputs else slot[0], statement)


def _words(value: object) -> str:
    words, room = [], _SEARCHED_CHARACTERS
    for text in texts_in(value):
        words.append(text[:room])
        if (room := room - len(text) - 1) <= 0:
            break
    return "\n".join(words)
