"""The rows that commit with a run's entries, so that runs, forms and conversations can be found without a replay."""

from __future__ import annotations

import time

from tailrace_engine.core.behaviour import Turn
from tailrace_engine.core.forms import TIMEOUT_HANDLE
from tailrace_engine.core.frames import Job
from tailrace_engine.running.replay import Replay
from tailrace_engine.store import schema
from tailrace_engine.store.commits import Rows
from tailrace_engine.store.conversations import Conversation
from tailrace_engine.store.forms import FormState
from tailrace_engine.store.runs import RequestKey, run_row
from tailrace_engine.store.stores import Stores


class Projection:
    def __init__(self, state: Replay, stores: Stores, key: RequestKey | None) -> None:
        self._state = state
        self._stores = stores
        self._key = key
        self._status = state.status if state.batches else ""
        self._forms = dict(state.fold.scheduler.forms)

    def changes(self, has_turn: bool, advanced: bool) -> Rows:
        """`advanced` says that a recovered run has got further, and so is under no suspicion."""
        state, scheduler = self._state, self._state.fold.scheduler
        rows: Rows = {}
        if advanced or state.status != self._status:
            self._status = state.status
            rows[schema.runs] = [run_row(state.header, state.status, scheduler.totals(), self._key)]
            if state.header.conversation_id:
                rows |= self._conversation(has_turn)
        if self._forms or scheduler.forms:
            opened = [(job, "open") for token, job in scheduler.forms.items() if token not in self._forms]
            closed = [(job, _ending(job)) for token, job in self._forms.items() if token not in scheduler.forms]
            self._forms = dict(scheduler.forms)
            if changed := [self._form(job, form_state) for job, form_state in (*opened, *closed)]:
                rows[schema.forms] = changed
        return rows

    def _conversation(self, has_turn: bool) -> Rows:
        header, fold, sealed = self._state.header, self._state.fold, self._state.version.sealed
        store, scope = self._stores.conversations, fold.scheduler.scope
        number, rows = scope.get(("sys", "dialogue_count")), {}
        if has_turn:  # Without it, these variables may be older than the stored ones.
            conversation = Conversation(number, scope.all_of("conversation"))
            rows[schema.conversations] = [store.conversation_row(header, conversation, time.time(), sealed)]
        if self._status != "running":
            answer = fold.plan.secrets.mask(fold.gate.text) if fold.plan.secrets else fold.gate.text
            turn = Turn(scope.get(("sys", "query")), answer, scope.get(("sys", "files")))
            rows[schema.messages] = [store.message_row(header, number, turn, sealed)]
        return rows

    def _form(self, job: Job, form_state: str) -> dict[str, object]:
        assert job.form is not None
        secrets = self._state.fold.plan.secrets
        form = secrets.mask(job.form) if secrets else job.form
        return self._stores.forms.row(self._state.header, form, form_state, self._state.version.sealed)


def _ending(job: Job) -> FormState:
    return "submitted" if job.verdict and job.verdict.handle != TIMEOUT_HANDLE else "expired"
