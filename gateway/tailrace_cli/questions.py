"""What a paused run waits for: asked in the terminal, or printed with the command that answers it."""

from __future__ import annotations

import json
import re
import shlex
import sys
from typing import NamedTuple

from tailrace.runs.v1 import events_pb2 as pb
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable


class Answer(NamedTuple):
    approve: bool = False
    form: str = ""
    """A token. Empty is the first open form."""
    action: str = ""
    assignments: tuple[str, ...] = ()


def ask(paused: pb.RunPaused) -> Answer | None:
    """None if the person would rather not say now. Raises EOFError."""
    if not paused.forms:
        return Answer(approve=True) if _prompt(f"{paused.hold} Go on?", ["yes", "no"]) == "yes" else None
    form = paused.forms[0].form
    _say(_text(paused.forms[0]))
    defaults, assignments = json.loads(form.defaults_json), []
    for field in json.loads(form.fields_json):
        name, is_file = field["output_variable_name"], field["type"].startswith("file")
        default = defaults.get(name) or (field.get("default") or {}).get("value")
        label = f"{name} (path)" if is_file else f"{name} [{default}]" if default else name
        if typed := _prompt(label, (field.get("option_source") or {}).get("value") or []):
            assignments.append(f"{name}={'@' if typed.startswith('@') and not is_file else ''}{typed}")
    return Answer(form=form.token, action=_prompt("Action", _actions(form)), assignments=tuple(assignments))


def explain(paused: pb.RunPaused, answer_command: str, approve_command: str) -> None:
    if paused.hold:
        _say(f"{paused.hold} To go on:\n  {approve_command}")
    for requested in paused.forms:
        form = requested.form
        inputs = [shlex.quote(f"{name}=...") for name in fields_of(form)]
        options = [f"--form={form.token}", *(f"-i {text}" for text in inputs)]
        _say(f"{_text(requested)}\nTo answer, run one of:")
        for action in _actions(form):
            _say(f"  {answer_command} --action {shlex.quote(action)} {' '.join(options)}")


def form_of(paused: pb.RunPaused, token: str) -> pb.Form:
    for requested in paused.forms:
        if token in ("", requested.form.token):
            return requested.form
    raise CommandError("The run has no such open form." if paused.forms else "The run is not paused for a form.")


def fields_of(form: pb.Form) -> dict[str, str]:
    """The type of each."""
    return {field["output_variable_name"]: field["type"] for field in json.loads(form.fields_json)}


def _text(requested: pb.FormRequested) -> str:
    content = re.sub(r"\{\{#\$output\.(\w+)#\}\}", r"[\1]", requested.form.content)
    return f"\n{requested.execution.node.title}: {content}"


def _actions(form: pb.Form) -> list[str]:
    return [action["id"] for action in json.loads(form.actions_json)]


def _prompt(label: str, choices: list[str]) -> str:
    while True:
        _say(f"{label} ({', '.join(choices)}): " if choices else f"{label}: ", end="")
        typed = input()
        if not choices or typed.strip() in choices:
            return typed.strip() if choices else typed


def _say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)
