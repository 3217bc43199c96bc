"""What a journal says, in the words of a case."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tailrace.executions import Outcome, Values
from tailrace.files import File, is_file
from tailrace_engine.cases.files import FILE
from tailrace_engine.cases.format import key_text, parse_key
from tailrace_engine.cases.rehearsal import Rehearsal
from tailrace_engine.cases.replies import CLASSIFIER, FAILS, LOCAL, UNFINISHED, Role
from tailrace_engine.cases.scenes import SYSTEM
from tailrace_engine.cases.script import Cast
from tailrace_engine.cases.scrubbing import Scrubber
from tailrace_engine.cases.writing import as_yaml
from tailrace_engine.core.entries import Attempted, Begun, Entry, Key
from tailrace_engine.core.forms import FORM_NODE
from tailrace_engine.core.masking import MASK
from tailrace_engine.running.replay import Replay

# Outputs that are recorded only if some node reads them.
_INCIDENTAL = ("usage", "__usage", "headers", "finish_reason", "tool_calls", "class_name")
_ABOUT_STAMPS = """\
# What each node's settings and inputs were. A reply is used only while they stay the same.
# Delete a line to use its reply whatever has changed.
"""


class Draft:
    begun: Begun
    scrubber: Scrubber

    def __init__(self, replay: Replay, cast: Cast) -> None:
        self.files: dict[str, tuple[str, File]] = {}
        """By id, with the name that each has in the case."""
        self._replay, self._cast = replay, cast
        self._attempts: dict[Key, list[Outcome]] = defaultdict(list)
        self._names: set[str] = set()

    def watch(self, entry: Entry) -> None:
        if type(entry) is Begun:
            self.begun = entry
        elif type(entry) is Attempted and entry.key[0] in self._cast.roles:
            self._attempts[entry.key].append(entry.outcome)

    def case(self, history: list[Values]) -> Values:
        """Without its expectations."""
        cast, begun, plan = self._cast, self.begun, self._replay.fold.plan
        program, read = cast.program, cast.read["sys"]
        secrets = plan.secrets.values if plan.secrets else []
        hidden = [name for name, value in plan.environment.items() if value in secrets]
        self.scrubber = self._scrubber(history)
        usual = program.variables_from({})
        variables = {name: begun.conversation[name] for name in usual if begun.conversation[name] != usual[name]}
        replies = {
            key_text(key): [self._reply(cast.roles[key[0]], outcome) for outcome in outcomes]
            for key, outcomes in self._attempts.items()
        }
        case = {
            "name": f"Run {self._replay.header.id}",
            "app": program.name,
            "user": self._written(begun.system["user_id"]) if "user_id" in read else "",
            "env": dict.fromkeys(hidden, MASK),
            "system": {name: value for name, value in begun.system.items() if name in read and name in SYSTEM},
            "history": list(map(self._each_written, history)),
            "variables": self._each_written(variables),
            "trigger": begun.entry if begun.entry != program.start.id else "",
            "query": self._written(begun.system.get("query", "")),
            "inputs": self._each_written(begun.inputs),
            "files": [self._written(file)[FILE] for file in begun.system["files"]],
            "replies": {key: each if len(each) > 1 else each[0] for key, each in replies.items()},
        }
        return {key: value for key, value in case.items() if value}

    def text(self, case: Values, rehearsal: Rehearsal, contents: Values) -> Iterator[str]:
        yield "# Recorded from a real run, without its secrets. Run it with `tailrace test`, and edit it freely.\n"
        if (rehearsal.status, len(rehearsal.ran)) != (self._replay.status, self._replay.fold.scheduler.totals()[0]):
            yield "# The real run went another way, because of timing, a limit or a secret.\n"
        yield as_yaml({key: value for key, value in case.items() if key != "replies"})
        replies = case.get("replies", {}) | {key_text(key): {UNFINISHED: True} for key in rehearsal.unfinished}
        if replies:
            yield "\nreplies:\n"
            yield from self._titled(replies, "  ")
        yield "\n" + as_yaml({"expect": self._expectation(rehearsal)})
        yield "  path:\n"
        for node_id in dict.fromkeys(key[0] for key in rehearsal.ran):
            yield f"    {as_yaml([node_id]).rstrip()}{self._title(node_id, '  ')}\n"
        if nodes := dict(self._node_expectations(rehearsal)):
            yield "  nodes:\n"
            yield from self._titled(nodes, "    ")
        if stamps := {key_text(key): stamp for key, stamp in rehearsal.stamps.items()}:
            yield "\n" + _ABOUT_STAMPS + as_yaml({"recorded": stamps})
        if contents:
            yield "\n" + as_yaml({"contents": contents})

    def _scrubber(self, history: list[Values]) -> Scrubber:
        begun, plan = self.begun, self._replay.fold.plan
        # An option of a select is part of the app, even if the input is called `token`.
        selects = {one.variable for one in self._cast.program.entries[begun.entry].inputs if one.type == "select"}
        inputs = {name: value for name, value in begun.inputs.items() if name not in selects}
        seen, derived = [plan.environment, inputs, begun.system, begun.conversation, history], []
        for (node_id, _), outcomes in self._attempts.items():
            for outcome in outcomes:
                error = outcome.failure.message if outcome.failure else ""
                seen += [outcome.outputs, error]
                is_local = self._cast.nodes[node_id].type in LOCAL
                if is_local and plan.secrets and plan.secrets.mask(outcome.inputs) != outcome.inputs:
                    derived += [*outcome.outputs.values(), error]
        return Scrubber(plan.secrets, seen, derived)

    def _reply(self, role: Role, outcome: Outcome) -> Any:
        if failure := outcome.failure:
            return {FAILS: {"type": failure.type, "message": self._written(failure.message)}}
        if role.node.type == CLASSIFIER and "usage" not in role.read:
            return role.class_text(outcome.handle)
        if role.node.type == FORM_NODE:
            fields = {name: value for name, value in outcome.outputs.items() if not name.startswith("__")}
            return {"action": outcome.handle, "inputs": self._each_written(fields)}
        incidental = {"code": (), "parameter-extractor": ("__usage",), "agent": (*_INCIDENTAL, "json")}
        unread = set(incidental.get(role.node.type, _INCIDENTAL)) - {*role.read}
        outputs = self._each_written(
            {
                name: value
                for name, value in outcome.outputs.items()
                if name in role.types.keys() - unread and not _is_usual(role, name, value)
            }
        )
        is_text = outputs.keys() == {role.main} and isinstance(outputs[role.main], str)
        return outputs[role.main] if is_text and role.node.type in ("llm", "agent") else outputs

    def _expectation(self, rehearsal: Rehearsal) -> Values:
        files, answers = rehearsal.scene.files, self._cast.program.plan.answers
        outputs = {
            name: value for name, value in rehearsal.outputs.items() if not (answers and name in ("answer", "files"))
        }
        written = {name for owner, name in self._cast.program.plan.graph.writes if owner == "conversation"}
        variables = {name: value for name, value in rehearsal.variables.items() if name in written}
        stated = {
            "status": rehearsal.status,
            **self._clean({"error": rehearsal.error, "answer": rehearsal.answer if answers else ""}),
            "outputs": self._clean(files.shown(outputs)),
            "variables": self._clean(files.shown(variables)),
        }
        return {key: value for key, value in stated.items() if value}

    def _node_expectations(self, rehearsal: Rehearsal) -> Iterator[tuple[str, Values]]:
        for key, finished in rehearsal.ran.items():
            expected: Values = {}
            if (status := finished.status if finished else "waiting") != "succeeded":
                expected["status"] = status
            elif finished and key[0] not in self._cast.roles and key[0] != self.begun.entry:
                expected["outputs"] = self._clean(rehearsal.scene.files.shown(finished.outcome.outputs))
            if any(expected.values()):
                yield key_text(key), expected

    def _clean(self, values: Values) -> Values:
        """A secret that is written into the app itself is not expected at all."""
        return {name: value for name, value in values.items() if self.scrubber.is_clean(value)}

    def _each_written(self, values: Values) -> Values:
        return {name: self._written(value) for name, value in values.items()}

    def _written(self, value: Any) -> Any:
        if is_file(value):
            return {FILE: self._name_of(value)}
        if isinstance(value, dict):
            return {self.scrubber.scrub(key): self._written(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._written, value))
        return self.scrubber.scrub(value) if isinstance(value, str) else value

    def _name_of(self, file: File) -> str:
        if (file_id := str(file.get("related_id"))) not in self.files:
            name = self.scrubber.scrub(str(file.get("filename")))
            self.files[file_id] = f"{len(self.files) + 1}/{name}" if name in self._names else name, file
            self._names.add(name)
        return self.files[file_id][0]

    def _titled(self, entries: Values, indent: str) -> Iterator[str]:
        """Dify's ids are numbers, so each has its node's title above it."""
        for key, value in entries.items():
            title = self._title(parse_key(key)[0], indent)
            yield (f"{title}\n" if title else "") + textwrap.indent(
                as_yaml({key: value}), indent, lambda line: line != "\n"
            )

    def _title(self, node_id: str, before: str) -> str:
        title = self._cast.nodes[node_id].title if node_id in self._cast.nodes else node_id
        title = self.scrubber.scrub("".join(filter(str.isprintable, title)))
        return "" if title.lower() == node_id.lower() else f"{before}# {title}"


def _is_usual(role: Role, name: str, value: Any) -> bool:
    """What a reply that leaves it out would give."""
    return name in role.usual and value == role.usual[name] and type(value) is type(role.usual[name])
