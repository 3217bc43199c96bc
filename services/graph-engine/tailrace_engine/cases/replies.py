"""A reply is what a node gives, under the names by which other nodes read it."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Collection
from typing import Any, NamedTuple

import tailrace_dsl as dsl
from tailrace.executions import Failure, Outcome, Values
from tailrace.usage import Usage
from tailrace_dsl import value_types
from tailrace_dsl.fields import as_text
from tailrace_dsl.signatures import handles_of, outputs_of
from tailrace_engine.cases.files import CaseFiles
from tailrace_engine.cases.format import suggestion
from tailrace_engine.core.behaviour import Asking
from tailrace_engine.core.forms import FORM_NODE, TIMEOUT_HANDLE
from tailrace_engine.core.frames import Job
from tailrace_engine.core.text import Template
from tailrace_engine.nodes import human_input

FAILS, UNFINISHED = "fails", "unfinished"
CLASSIFIER, EXTRACTOR, HTTP = "question-classifier", "parameter-extractor", "http-request"
# These call nothing outside, and so run as they are unless the case has a reply for them.
LOCAL = ("code", "template-transform", "document-extractor")

_NO_USAGE = Usage().as_dify()
_OPEN_OUTPUTS = {"text": "string", "files": "array[file]", "json": "any"}
_USUAL: dict[str, Values] = {
    "llm": {"reasoning_content": "", "finish_reason": "stop", "usage": _NO_USAGE},
    "agent": {"json": [{"data": []}], "usage": _NO_USAGE, "tool_calls": []},
    "tool": {"json": [{"data": []}]},
    CLASSIFIER: {"usage": _NO_USAGE},
    EXTRACTOR: {"__is_success": 1, "__reason": None, "__usage": _NO_USAGE},
    HTTP: {"status_code": 200},
}
# The output that a bare text stands for, where it is not the node's first.
_MAIN = {CLASSIFIER: "class_id", HTTP: "body", FORM_NODE: "action"}


class Reply(NamedTuple):
    outputs: Values
    failure: Failure | None = None
    unfinished: bool = False
    """The run ends before the node does."""


class Role:
    """A node, as far as a case can speak for it."""

    def __init__(self, node: dsl.Node, read: Collection[str]) -> None:
        """`read` names the outputs that other nodes read."""
        self.node, self.read = node, read
        self.types = declared = _types_of(node, read)
        self.main = _MAIN.get(node.type) or next(iter(declared), "")
        empty = {name: value_types.empty_value(kind) for name, kind in declared.items() if value_types.is_known(kind)}
        self.usual = empty | _USUAL.get(node.type, {})

    def __str__(self) -> str:
        return label(self.node)

    def reply(self, written: Any, files: CaseFiles) -> Reply:
        """Raises ValueError."""
        if written is None:
            raise ValueError('It is empty. For no text, write "".')
        given: Values = written if isinstance(written, dict) else self._from_text(written)
        if given.keys() == {FAILS} and FAILS not in self.types:
            return Reply({}, _failure(given[FAILS]))
        if given == {UNFINISHED: True} and UNFINISHED not in self.types:
            return Reply({}, unfinished=True)
        for name in given.keys() - self.types.keys():
            raise ValueError(f"The node gives no {name}. {suggestion(name, [*self.types, FAILS])}")
        outputs = {name: self._typed(name, value, files) for name, value in given.items()}
        if self.node.type == CLASSIFIER:
            return Reply(self._chosen(outputs))
        if self.node.type == FORM_NODE:
            return Reply(self._answered(outputs, files))
        if "structured_output" in outputs and self.node.type == "llm":
            outputs.setdefault("text", json.dumps(outputs["structured_output"], ensure_ascii=False))
        return Reply(outputs)

    def outcome(self, reply: Reply, job: Job, user: str) -> Outcome:
        """Without doing the node's work. Raises NodeError, and InputError for an answer that its form refuses."""
        if reply.failure:
            return Outcome(failure=reply.failure)
        outputs = self.usual | reply.outputs
        if isinstance(asking := job.node.behaviour, Asking):
            form, given = asking.ask(job.frame.scope, "", 0), outputs["inputs"]
            if outputs["action"] == TIMEOUT_HANDLE:
                return human_input.timed_out(form)
            values = {one.variable: one.check(given.get(one.variable)) for one in human_input.inputs_of(form)}
            return human_input.filled(form, outputs["action"], values, user)
        if self.node.type == CLASSIFIER:
            name = Template(self.classes[outputs["class_id"]]).render(job.frame.scope)
            return Outcome(outputs | {"class_name": name}, handle=outputs["class_id"])
        return Outcome(outputs)

    def example(self) -> Any:
        """A reply to start from."""
        if self.node.type == CLASSIFIER:
            return next(self.class_text(class_id) for class_id in self.classes)
        if self.node.type == FORM_NODE:
            action = min((handles_of(self.node) or set()) - {TIMEOUT_HANDLE})
            return {"action": action, "inputs": dict.fromkeys(self._fields, "...")}
        if self.node.type in ("llm", "agent", "knowledge-retrieval") and not {*self.read} - {self.main, "files"}:
            return "..."
        usual = {HTTP: ["status_code", "body"], "tool": ["text"]}.get(self.node.type, [])
        own = self.types if self.node.type in ("code", EXTRACTOR) else {*usual, *self.read}
        names = [name for name in self.types if name in own and not name.startswith("__")]
        return {name: "..." if self.types[name] == "string" else self.usual.get(name, {}) for name in names}

    @property
    def classes(self) -> dict[str, str]:
        return {str(as_text(one["id"])): str(as_text(one.get("name") or "")) for one in self.node.data["classes"]}

    def class_text(self, class_id: str) -> str:
        """Its name, if that is short and can mean no other."""
        name, texts = self.classes[class_id], [*self.classes, *self.classes.values()]
        return name if 0 < len(name) <= 60 and texts.count(name) == 1 else class_id

    @property
    def _fields(self) -> dict[str, str]:
        fields = self.node.data.get("inputs") or []
        return {str(one["output_variable_name"]): str(one.get("type")) for one in fields}

    def _from_text(self, text: Any) -> Values:
        if self.node.type == EXTRACTOR or not self.main:
            raise ValueError("Write it as a mapping of the node's outputs.")
        if self.node.type == "knowledge-retrieval":
            return {self.main: [{"title": "", "content": as_text(text), "metadata": {}}]}
        return {self.main: text}

    def _typed(self, name: str, value: Any, files: CaseFiles) -> Any:
        kind, node_type = self.types[name], self.node.type
        value = files.resolved(value, of_files="file" in kind)
        if (node_type, name) == (HTTP, "body") and isinstance(value, dict | list):
            return json.dumps(value, ensure_ascii=False)
        if (node_type, name) == ("tool", "json") and isinstance(value, dict):
            return [value]
        if kind == "string" and isinstance(value, int):
            return as_text(value)
        # A model may give an extractor anything, and code may give null.
        is_free = node_type == EXTRACTOR or (node_type == "code" and value is None) or not value_types.is_known(kind)
        if not (is_free or value_types.fits([] if isinstance(value, list) else value, kind)):
            raise ValueError(
                f"{name} should be {'text. Put it in quotes' if kind == 'string' else f'of the type {kind}'}."
            )
        if (node_type, name) == (HTTP, "status_code") and value not in range(100, 1000):
            raise ValueError("status_code should be a number such as 200.")
        return value

    def _chosen(self, outputs: Values) -> Values:
        classes, wanted = self.classes, str(outputs.get("class_id", outputs.get("class_name", "")))
        found = (
            [wanted] if wanted in classes else [key for key, name in classes.items() if name.strip() == wanted.strip()]
        )
        if not found:
            raise ValueError(f"The node has no class {wanted}. {suggestion(wanted, map(self.class_text, classes))}")
        return outputs | {"class_id": found[0]}

    def _answered(self, outputs: Values, files: CaseFiles) -> Values:
        action, given, fields = outputs.get("action", ""), outputs.get("inputs", {}), self._fields
        if action not in (actions := handles_of(self.node) or set()):
            raise ValueError(f"The form has no action {action!r}. {suggestion(action, sorted(actions))}")
        for name in given.keys() - fields.keys():
            raise ValueError(f"The form has no field {name}. {suggestion(name, fields)}")
        return {"action": action, "inputs": {name: entered(given[name], fields[name], files) for name in given}}


def label(node: dsl.Node) -> str:
    return node.id if node.title == node.id else f"{node.title} ({node.id})"


def entered(value: Any, input_type: str, files: CaseFiles) -> Any:
    """What is written for an input or a field, as a client would send it."""
    if isinstance(value, int) and input_type not in ("number", "checkbox", ""):
        return as_text(value)
    return files.resolved(value, of_files=input_type.startswith("file"))


def _types_of(node: dsl.Node, read: Collection[str]) -> dict[str, str]:
    """A node that may give anything is held to what it describes, or what is read of it."""
    if node.type == FORM_NODE:
        return {"action": "string", "inputs": "object"}
    # The outputs of an error strategy come of `fails`.
    if (declared := outputs_of(dataclasses.replace(node, data=node.data | {"error_strategy": ""}))) is not None:
        return declared
    schema = node.data.get("output_schema")
    described = schema.get("properties") or () if isinstance(schema, dict) else ()
    others = {*described, *read, *_USUAL.get(node.type, ())} - {*_OPEN_OUTPUTS, "error_message", "error_type"}
    return _OPEN_OUTPUTS | dict.fromkeys(sorted(others), "any")


def _failure(written: Any) -> Failure:
    match written:
        case str():
            return Failure("InvokeError", written)
        case {"type": str(error_type), "message": str(message), **others} if not others:
            return Failure(error_type, message)
    raise ValueError(f"{FAILS} takes a message, or a mapping with its type and message.")
