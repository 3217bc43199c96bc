"""What reaches a run from outside: a stop, an approval, the answer to a form, or its time-out."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from grpc import StatusCode

from tailrace.executions import Form, Outcome, Values
from tailrace_engine.core.entries import Answered, Approved, Ended, Entry
from tailrace_engine.core.scheduler import Scheduler
from tailrace_engine.nodes import human_input
from tailrace_engine.nodes.start import InputError
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.forms import FormRecord
from tailrace_engine.store.runs import Header
from tailrace_files import Owner
from tailrace_rpc.refusals import Refusal, invalid, not_found


class Commands:
    def __init__(self, runs: Runs, attachments: Attachments) -> None:
        self._runs = runs
        self._attachments = attachments

    async def stop(self, header: Header) -> None:
        if header.id in self._runs.live or not await self._runs.stores.runs.is_finished(header.id):
            await self._send(header, lambda scheduler: None if scheduler.result else Ended(time.time(), stopped=True))

    async def approve(self, header: Header) -> None:
        if not await self._send(header, lambda scheduler: Approved(time.time()) if scheduler.hold else None):
            raise invalid("The run is not waiting for approval.")

    async def open_form(self, token: str, app_id: str | None) -> FormRecord:
        record = await self._runs.stores.forms.find(token)
        if record is None or app_id not in (None, record.app_id):
            raise not_found("There is no such form.")
        if record.state != "open" or record.form.expires_at <= time.time():
            state = "submitted" if record.state == "submitted" else "expired"
            message = (
                "The form has been submitted already."
                if state == "submitted"
                else "The form has expired, or its run has ended."
            )
            raise Refusal(StatusCode.ABORTED, f"human_input_form_{state}", message)
        return record

    async def submit(self, token: str, app_id: str | None, user: str, action: str, given: Values) -> None:
        record = await self.open_form(token, app_id)
        header, declared = await self._runs.find(record.run_id), human_input.inputs_of(record.form)
        try:
            human_input.title_of(record.form, action)
            values = {one.variable: one.check(given.get(one.variable)) for one in declared}
            values = await self._attachments.for_inputs(declared, values, Owner(header.app_id, user), header.end_user)
        except InputError as error:
            raise invalid(str(error), "invalid_form_data") from None

        if not await self._answer(header, token, partial(_filled, record.form, action, values, user)):
            await self.open_form(token, app_id)  # Another answer came first, and by now that is stored.
            raise not_found("There is no such form.")

    async def relay(self, header: Header, token: str, action: str, answer: Values) -> None:
        """An answer that was given to a copy of the form, and checked there."""
        if record := await self._runs.stores.forms.find(token):
            values = {one.variable: answer.get(one.variable) for one in human_input.inputs_of(record.form)}
            await self._answer(header, token, partial(_filled, record.form, action, values, header.end_user))

    async def expire(self, token: str, run_id: str) -> None:
        await self._answer(await self._runs.find(run_id), token, human_input.timed_out)

    async def _answer(self, header: Header, token: str, outcome_of: Callable[[Form], Outcome]) -> bool:
        def entry_for(scheduler: Scheduler) -> Entry | None:
            job = scheduler.forms.get(token)
            return Answered(time.time(), job.key, outcome_of(job.form)) if job and job.form else None

        return await self._send(header, entry_for)

    async def _send(self, header: Header, entry_for: Callable[[Scheduler], Entry | None]) -> bool:
        """Nothing comes between looking at the run's state and applying the entry, so a command applies once."""
        run = await self._runs.load(header)
        if entry := entry_for(run.state.fold.scheduler):
            run.apply(entry)
        self._runs.proceed(run)
        await run.settled()
        return entry is not None


def _filled(shown: Form, action: str, values: Values, user: str, form: Form) -> Outcome:
    """The form that was shown has secrets masked, and the run's own has not."""
    kept = {name: form.defaults[name] for name, default in shown.defaults.items() if values.get(name) == default}
    return human_input.filled(form, action, values | kept, user)
