"""The rows that commit with a run's entries, so that runs, forms and conversations can be found without a replay."""

from __future__ import annotations

import time
from typing import Any

from tailrace.executions import Form
from tailrace_engine import metrics
from tailrace_engine.core.forms import TIMEOUT_HANDLE
from tailrace_engine.core.frames import Job
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.summaries import content_of, details_of, summary_of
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
        self._usage = state.fold.scheduler.usage
        self._forms = self._open_forms()

    def changes(self, has_turn: bool, advanced: bool) -> Rows:
        """`advanced` says that a recovered run has got further, and so is under no suspicion."""
        state, scheduler = self._state, self._state.fold.scheduler
        rows: Rows = {}
        if scheduler.result and state.status != self._status:
            metrics.count_ending(state.header.app_id, state.version.program.name, scheduler.result)
        # What it spends is stored as it goes, so that the app's quota counts that after a crash.
        if advanced or state.status != self._status or scheduler.usage is not self._usage:
            self._status, self._usage = state.status, scheduler.usage
            rows[schema.runs] = [run_row(state.header, state.status, scheduler.totals(), self._key) | self.summary()]
            if state.header.conversation_id:
                rows[schema.messages] = [self.message()]
                if has_turn:  # Without it, these variables may be older than the stored ones.
                    rows[schema.conversations] = [self._conversation()]
        if self._forms or scheduler.forms:
            before, self._forms = self._forms, self._open_forms()
            opened = [(form, "open") for token, (_, form) in self._forms.items() if token not in before]
            closed = [(form, _ending(job, token)) for token, (job, form) in before.items() if token not in self._forms]
            if changed := [self._form(form, form_state) for form, form_state in (*opened, *closed)]:
                rows[schema.forms] = changed
        return rows

    def summary(self) -> dict[str, Any]:
        state = self._state
        return self._stores.logs.columns(state.header, summary_of(state), state.version.sealed)

    def message(self) -> dict[str, Any]:
        state = self._state
        number = state.fold.scheduler.scope.get(("sys", "dialogue_count"))
        return self._stores.messages.row(
            state.header, number, content_of(state), details_of(state), state.version.sealed
        )

    def _conversation(self) -> dict[str, Any]:
        header, scheduler = self._state.header, self._state.fold.scheduler
        now = Conversation(scheduler.scope.get(("sys", "dialogue_count")), scheduler.scope.all_of("conversation"))
        origin_id = scheduler.origin[0] if scheduler.origin else header.parent_id
        return self._stores.conversations.row(header, now, origin_id, time.time(), self._state.version.sealed)

    def _open_forms(self) -> dict[str, tuple[Job, Form]]:
        return {token: (job, job.form) for token, job in self._state.fold.scheduler.forms.items() if job.form}

    def _form(self, form: Form, form_state: str) -> dict[str, object]:
        state = self._state
        return self._stores.forms.row(state.header, state.fold.shown(form), form_state, state.version.sealed)


def _ending(job: Job, token: str) -> FormState:
    verdict = job.diary.answers.get(token, job.verdict) if job.diary else job.verdict
    return "submitted" if verdict and verdict.handle != TIMEOUT_HANDLE else "expired"
