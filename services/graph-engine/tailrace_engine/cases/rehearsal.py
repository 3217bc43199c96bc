"""Runs the turns of a case. As in a fork, the runner asks its home for a precedent before each node that waits."""

from __future__ import annotations

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, cast

from tailrace import events
from tailrace.executions import Execution, Outcome, Values
from tailrace.layers import Layer, Run
from tailrace_engine.cases import ports
from tailrace_engine.cases.format import Finding, key_text
from tailrace_engine.cases.replies import LOCAL, Reply, Role
from tailrace_engine.cases.scenes import SYSTEM, Play, Scene
from tailrace_engine.cases.writing import as_yaml
from tailrace_engine.core.behaviour import Asking, NodeError, Turn
from tailrace_engine.core.entries import Begun, Ended, Entry, Key, Note
from tailrace_engine.core.fold import Fold, Page
from tailrace_engine.core.frames import Job
from tailrace_engine.layers.limits import LimitsLayer
from tailrace_engine.layers.onion import LayerFactory
from tailrace_engine.nodes.start import InputError
from tailrace_engine.running.precedents import digest_of
from tailrace_engine.running.runner import Identity, Runner
from tailrace_rpc.refusals import internal
from tailrace_settings.schema import Limits


async def rehearse(play: Play, limits: Limits, recording: bool = False) -> AsyncIterator[Rehearsal]:
    """Each turn once it is over. They share a conversation, which is stored nowhere."""
    variables, history = play.variables, [Turn(one.query, one.answer) for one in play.history]
    number = play.system.get("dialogue_count", len(history) + 1)
    for index, scene in enumerate(play.scenes):
        rehearsal = Rehearsal(play, scene, history, recording)
        await rehearsal.run(variables, number + index if isinstance(number, int) else number, limits)
        yield rehearsal
        if play.cast.program.is_chat:
            variables, answer = rehearsal.variables, rehearsal.answer
            if answer and not rehearsal.refused:
                history = [*history, Turn(scene.turn.query, answer, scene.attachments)]


class Rehearsal:
    """One turn. While it is being recorded, every reply counts as fresh, and no node does its own waiting."""

    def __init__(self, play: Play, scene: Scene, history: list[Turn], recording: bool) -> None:
        self.scene = scene
        self.ran: dict[Key, events.NodeFinished | None] = {}
        """In the order in which they started."""
        self.gaps: dict[Key, Finding] = {}
        """Where the run could not go on, for want of a reply that holds."""
        self.stale: dict[Key, tuple[str, Reply]] = {}
        """Why each recorded reply was not used."""
        self.stamps: dict[Key, str] = {}
        self.unfinished: list[Key] = []
        self._play, self._history, self._recording = play, history, recording
        self._fold = Fold(dataclasses.replace(play.cast.program.plan, environment=play.environment))
        self._cues: dict[Execution, Values] = {}
        self._over: asyncio.Future[events.RunFinished | events.RunPaused] = asyncio.get_running_loop().create_future()
        self._watched = {
            key[0] for key, expected, _ in scene.nodes if expected.model_fields_set & {"inputs", "prompt", "request"}
        }

    @property
    def answer(self) -> str:
        return self._fold.answer

    @property
    def refused(self) -> bool:
        return self._fold.refused

    @property
    def variables(self) -> Values:
        return self._fold.scheduler.scope.all_of("conversation")

    async def run(self, variables: Values, number: Any, limits: Limits) -> None:
        play, scene, program = self._play, self.scene, self._play.cast.program
        absent = ("timestamp",) if program.is_chat else ("conversation_id", "dialogue_count")
        system = SYSTEM | play.system | {"dialogue_count": number, "user_id": play.user, "files": scene.attachments}
        system = {name: value for name, value in system.items() if name not in absent}
        system |= {} if program.mode == "workflow" else {"query": scene.turn.query}
        identity = Identity(SYSTEM["workflow_run_id"], SYSTEM["app_id"], program.name, play.user)
        layers: list[LayerFactory] = [partial(LimitsLayer, limits=limits), partial(_Prompter, rehearsal=self)]
        self._runner = Runner(identity, self._fold, self, layers, limits.value_bytes)
        try:
            self._runner.work(Begun(time.time(), scene.inputs, system, variables, scene.entry))
            ending = await self._over
        finally:
            self._runner.interrupt()
        self.outputs = ending.outputs
        self.status, self.error = (
            (ending.status, ending.error) if isinstance(ending, events.RunFinished) else ("paused", "")
        )
        if self.status == "paused" and self.unfinished:
            self._fold.apply(Ended(time.time(), stopped=True))
            self.record([], self._fold.take())
            self.status = "stopped"
        elif self.status == "paused" and scene.turn.expect.status != "paused" and not self._recording:
            for job in self._fold.scheduler.forms.values():
                self.gaps.setdefault(job.key, self._unscripted(job, "waits for an answer"))

    def record(self, entries: list[Entry], page: Page) -> None:
        for event in page.events:
            if isinstance(event, events.NodeStarted | events.NodeFinished):
                self.ran[cast(Job, event.execution).key] = event if isinstance(event, events.NodeFinished) else None
            elif isinstance(event, events.RunFinished | events.RunPaused) and not self._over.done():
                self._over.set_result(event)

    async def settled(self) -> None:
        pass

    async def history(self, most_turns: int) -> list[Turn]:
        return self._history[-most_turns:] if most_turns > 0 else []

    def earlier_notes(self, job: Job) -> list[Note]:
        return []

    def broke(self) -> None:
        self._over.set_exception(internal())

    def precedent(self, job: Job) -> Outcome | None:
        """A node that gets none does its own work, unless the run is held."""
        role, found = self._play.cast.roles[job.node.id], self.scene.script.find(job.key, job.retries)
        if found is None or found[0].unfinished:
            return self._without_reply(job, role, unfinished=found is not None or self._recording)
        (reply, location), is_recorded = found, self._recording or job.key in self.scene.stamps
        if is_recorded and (reason := self._what_changed(job)):
            return self._pass_over(job, role, reply, reason)
        if ports.can_give(job.node.type, reply) and (not is_recorded or job.node.id in self._watched):
            self._cues[job] = reply.outputs
            return None
        try:
            return role.outcome(reply, job, self._play.user)
        except NodeError as error:
            return error.outcome
        except InputError as error:
            return self._hold(job, Finding(location, f"The form {role} refuses its answer. {error}", "", role.node.id))

    def cue_for(self, execution: Execution) -> ports.Cue:
        def on_network(message: str) -> None:
            job = cast(Job, execution)
            self.gaps[job.key] = self._unscripted(job, message)
            self._runner.fail("A call has no reply.")

        return ports.Cue(execution.node.type, self._cues.pop(execution, {}), self._play.files, on_network)

    def _without_reply(self, job: Job, role: Role, unfinished: bool) -> Outcome | None:
        if isinstance(job.node.behaviour, Asking) or (job.node.type in LOCAL and not unfinished):
            return None
        if not unfinished:
            return self._hold(job, self._unscripted(job, "has no reply"))
        self.unfinished.append(job.key)
        return self._hold(job, None)

    def _pass_over(self, job: Job, role: Role, reply: Reply, reason: str) -> Outcome | None:
        self.stale[job.key] = reason, reply
        if job.node.type in LOCAL:
            return None
        message = f"The recorded reply of {role}{_where(job)} is stale: {reason}."
        fix = "If it is still a fair reply, delete this line. Otherwise change it as well, or record a new run."
        return self._hold(job, Finding(self.scene.stamps[job.key].location, message, fix, role.node.id))

    def _hold(self, job: Job, gap: Finding | None) -> Outcome | None:
        """No node starts its own waiting any more. Those that have a precedent go on, and show their own gaps."""
        if gap:
            self.gaps[job.key] = gap
        self._runner.pause("A call has no reply.")
        return None

    def _what_changed(self, job: Job) -> str:
        """Since the reply was recorded."""
        now = self._play.cast.fingerprints.of(job)
        if self._play.cast.nodes[job.node.id].data.get("memory") is not None:
            now["conversation.history"] = digest_of([turn[:2] for turn in self._history])
        now = {"_".join(name.split()): digest[:8] for name, digest in now.items()}
        self.stamps[job.key] = " ".join(f"{name}={digest}" for name, digest in now.items())
        if self._recording:
            return ""
        then = dict(part.rpartition("=")[::2] for part in self.scene.stamps[job.key].value.split())
        changed = [name for name in now | then if now.get(name) != then.get(name)]
        settings = [f"its setting {name}" for name in changed if "." not in name]
        # A variable that is read now and was not then, or the reverse, only follows from a setting.
        inputs = [
            f"its input {name}" for name in changed if "." in name and (not settings or name in now.keys() & then)
        ]
        return f"{' and '.join(settings + inputs)} changed" if changed else ""

    def _unscripted(self, job: Job, what: str) -> Finding:
        role, has_others = self._play.cast.roles[job.node.id], self.scene.script.speaks_for(job.node.id)
        example = ["(as before)"] * job.retries + [role.example()] if job.retries and has_others else role.example()
        lines = as_yaml({"replies": {key_text(job.key) if has_others else job.node.id: example}})
        message = f"The {job.node.type} node {role} {what}{_where(job) if has_others else ''}. Add:"
        return Finding((*self.scene.location, "replies"), message, lines.rstrip(), job.node.id)


class _Prompter(Layer):
    """Gives each attempt its cue, which the ports find in its context."""

    def __init__(self, run: Run, rehearsal: Rehearsal) -> None:
        super().__init__(run)
        self._rehearsal = rehearsal

    def before_node(self, execution: Execution) -> None:
        ports.cue.set(self._rehearsal.cue_for(execution))


def _where(job: Job) -> str:
    in_round = f" in round {key_text(('', job.round))}" if job.round else ""
    return in_round + (f" for attempt {job.retries + 1}" if job.retries else "")
