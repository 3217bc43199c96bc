"""Compares what a turn did with what its case expects."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from tailrace.executions import Outcome, Values
from tailrace_dsl.problems import Location
from tailrace_engine.cases.format import Finding, NodeExpectation, key_text, suggestion
from tailrace_engine.cases.matching import contrast, matches
from tailrace_engine.cases.rehearsal import Rehearsal
from tailrace_engine.cases.replies import label
from tailrace_engine.core.entries import Key

Change = Literal["same", "changed", "new", "gone", "stale", "unscripted", "unreached"]


class Row(NamedTuple):
    """A node, over all its rounds."""

    label: str
    change: Change
    note: str = ""


class Judge:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal, self._scene = rehearsal, rehearsal.scene
        self._location = (*self._scene.location, "expect")
        self._keys: dict[str, list[Key]] = defaultdict(list)
        for key in rehearsal.ran:
            self._keys[key[0]].append(key)
        # After a gap, what has not happened says nothing about the app.
        self._cut_short = bool(rehearsal.gaps)
        gaps = dict.fromkeys(rehearsal.gaps.values())
        self.findings = [*self._of_nodes(), *gaps, *self._of_path(), *(() if self._cut_short else self._of_run())]

    def rows(self) -> Iterator[Row]:
        """The nodes that ran, and then those that should have."""
        scene, changed = self._scene, {finding.node_id for finding in self.findings}
        gaps = {key[0]: key for key in self._rehearsal.gaps}
        stale = {key[0]: reason for key, (reason, _) in self._rehearsal.stale.items()}
        for node_id, keys in self._keys.items():
            name = label(scene.cast.nodes[node_id]) + (f" × {len(keys)}" if keys[0][1] else "")
            again = f"ran again, as {stale[node_id]}" if node_id in stale else ""
            if node_id in gaps:
                yield Row(name, "stale", stale[node_id]) if node_id in stale else Row(name, "unscripted")
            elif scene.path is not None and node_id not in scene.path:
                yield Row(name, "new")
            elif node_id in changed:
                yield Row(name, "changed", again)
            else:
                yield Row(name, "unreached" if any(map(self._is_unsettled, keys)) else "same", again)
        for node_id in scene.path or ():
            if node_id not in self._keys:
                yield Row(label(scene.cast.nodes[node_id]), "unreached" if self._cut_short else "gone")
        for node_id in dict.fromkeys(mistake.node_id for mistake in scene.mistakes if mistake.node_id):
            yield Row(node_id, "gone", "the app has no such node")

    def _of_run(self) -> Iterator[Finding]:
        rehearsal, expect, location = self._rehearsal, self._scene.turn.expect, self._location
        stated = expect.model_fields_set
        status = expect.status or ("failed" if "error" in stated else "succeeded")
        if rehearsal.status != status:
            failures = [
                f"{self._name(key)}: {finished.outcome.failure.message}"
                for key, finished in rehearsal.ran.items()
                if finished and finished.outcome.failure
            ]
            message = f"The run's status is {rehearsal.status}, not {status}."
            yield Finding((*location, "status"), message, "\n".join(failures[:5]) or rehearsal.error)
            if rehearsal.status == "failed":
                return
        if "error" in stated:
            yield from self._compare((*location, "error"), "The run's error", expect.error, rehearsal.error)
        if "answer" in stated:
            yield from self._compare((*location, "answer"), "The answer", expect.answer, rehearsal.answer)
        yield from self._compare_each((*location, "outputs"), "output", "the run", expect.outputs, rehearsal.outputs)
        yield from self._compare_each(
            (*location, "variables"), "variable", "the conversation", expect.variables, rehearsal.variables
        )

    def _of_path(self) -> Iterator[Finding]:
        if (path := self._scene.path) is None:
            return
        nodes = self._scene.cast.nodes
        extra = [f"+ {label(nodes[node_id])} ran" for node_id in self._keys if node_id not in path]
        absent = [f"- {label(nodes[node_id])} did not run" for node_id in path if node_id not in self._keys]
        if lines := extra if self._cut_short else absent + extra:
            yield Finding((*self._location, "path"), "The run took another path.", "\n".join(lines))

    def _of_nodes(self) -> Iterator[Finding]:
        for key, (_, reply) in self._rehearsal.stale.items():
            if (finished := self._rehearsal.ran[key]) and key not in self._rehearsal.gaps:
                role, outcome = self._scene.cast.roles[key[0]], finished.outcome
                then = {"fails": reply.failure.message} if reply.failure else role.usual | reply.outputs
                now = {"fails": outcome.failure.message} if outcome.failure else outcome.outputs
                place, what = self._scene.stamps[key].location, f"What {self._name(key)} gives"
                for finding in self._compare(place, what, self._scene.files.shown(then), now):
                    yield finding._replace(node_id=key[0])
        for key, expected, location in self._scene.nodes:
            for finding in self._of_node(key, expected, location):
                yield finding._replace(node_id=key[0])

    def _of_node(self, named: Key, expected: NodeExpectation, location: Location) -> Iterator[Finding]:
        node_id, rounds = named
        if len(rounds) == self._scene.cast.steps[node_id][1]:
            keys = [named] if named in self._rehearsal.ran else []
        else:
            keys = [key for key in self._keys.get(node_id, ()) if key[1][: len(rounds)] == rounds]
        runs = 0 if expected.status == "skipped" else expected.runs
        if not self._cut_short and (len(keys) != runs if runs is not None else not keys):
            if keys or node_id in self._keys or node_id not in (self._scene.path or ()):  # Or the path says it.
                times = "" if runs is None else f", not {runs}"
                message = f"ran {len(keys)} time{'s' * (len(keys) != 1)}{times}" if keys else "did not run"
                yield Finding(location, f"{self._name(named)} {message}.")
            return
        for key in keys:
            if not self._is_unsettled(key):
                yield from self._of_execution(key, expected, location)

    def _of_execution(self, key: Key, expected: NodeExpectation, location: Location) -> Iterator[Finding]:
        finished, name, stated = self._rehearsal.ran[key], self._name(key), expected.model_fields_set
        status, outcome = (finished.status, finished.outcome) if finished else ("waiting", Outcome())
        error = outcome.failure.message if outcome.failure else ""
        if status != expected.status and (expected.status or (status != "succeeded" and "error" not in stated)):
            message = f"The status of {name} is {status}, not {expected.status or 'succeeded'}."
            yield Finding((*location, "status"), message, error)
            return
        prompts = outcome.details.get("prompts")
        texts = {
            "error": error,
            "prompt": prompts and "\n".join(said["text"] for said in prompts),
            "request": outcome.details.get("request", "").replace("\r\n", "\n") or None,
        }
        for what in sorted(stated & texts.keys()):
            if texts[what] is None:
                yield Finding((*location, what), f"{name} sent no {what}.")
            else:
                yield from self._compare(
                    (*location, what), f"The {what} of {name}", getattr(expected, what), texts[what]
                )
        yield from self._compare_each((*location, "inputs"), "input", name, expected.inputs, outcome.inputs)
        yield from self._compare_each((*location, "outputs"), "output", name, expected.outputs, outcome.outputs)

    def _is_unsettled(self, key: Key) -> bool:
        finished = self._rehearsal.ran[key]
        return self._cut_short and (finished is None or finished.status == "stopped" or key in self._rehearsal.gaps)

    def _compare_each(
        self, location: Location, kind: str, owner: str, expected: Values, actual: Values
    ) -> Iterator[Finding]:
        for name, value in expected.items():
            if name in actual:
                yield from self._compare((*location, name), f"The {kind} {name} of {owner}", value, actual[name])
            else:
                yield Finding((*location, name), f"There is no {kind} {name} of {owner}. {suggestion(name, actual)}")

    def _compare(self, location: Location, what: str, expected: Any, actual: Any) -> Iterator[Finding]:
        secrets, actual = self._scene.cast.program.plan.secrets, self._scene.files.shown(actual)
        actual = secrets.mask(actual) if secrets else actual
        try:
            if not matches(expected, actual):
                yield Finding(location, f"{what} differs.", contrast(expected, actual))
        except re.error as error:
            yield Finding(location, f"The pattern is not a regular expression: {error}.")

    def _name(self, key: Key) -> str:
        return label(self._scene.cast.nodes[key[0]]) + (f" in round {key_text(('', key[1]))}" if key[1] else "")
