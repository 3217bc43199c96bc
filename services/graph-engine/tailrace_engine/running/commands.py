"""What reaches a run from outside: a stop, an approval, the answer to a form, or its time-out."""

from __future__ import annotations

import time

from grpc import StatusCode
from msgspec.structs import replace

from tailrace.executions import Values
from tailrace_engine.nodes import human_input
from tailrace_engine.nodes.start import InputError
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.orders import Approve, Expire, Stop, Submit
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.forms import FormRecord
from tailrace_engine.store.runs import Header
from tailrace_files import Owner
from tailrace_rpc.refusals import Refusal, invalid, not_found, unavailable


class Commands:
    def __init__(self, runs: Runs, attachments: Attachments) -> None:
        self._runs = runs
        self._attachments = attachments

    async def stop(self, header: Header) -> None:
        if header.id in self._runs.live or not await self._runs.stores.runs.is_finished(header.id):
            await self._runs.send(header, Stop())

    async def approve(self, header: Header) -> None:
        if not await self._runs.send(header, Approve()):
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

        if not await self._answer(header, Submit(token, action, values, user, record.form.defaults)):
            await self.open_form(token, app_id)  # Another answer came first, and by now that is stored.
            raise not_found("There is no such form.")

    async def relay(self, header: Header, token: str, action: str, answer: Values) -> None:
        """An answer that was given to a copy of the form, and checked there."""
        if record := await self._runs.stores.forms.find(token):
            values = {one.variable: answer.get(one.variable) for one in human_input.inputs_of(record.form)}
            await self._runs.send(header, Submit(token, action, values, header.end_user, record.form.defaults))

    async def expire(self, token: str, run_id: str) -> None:
        await self._runs.send(await self._runs.find(run_id), Expire(token))

    async def _answer(self, header: Header, answer: Submit) -> bool:
        """A child's form is answered through its caller's copy, so that there is one answer and the caller goes on."""
        if not header.parent_id:
            return await self._runs.send(header, answer)
        caller = await self._runs.replay(await self._runs.find(header.parent_id))
        await caller.skip_to_end()
        for token, job in caller.fold.scheduler.forms.items():
            if job.diary and job.diary.question == (answer.token, header.id):
                values = await self._attachments.handed_over(answer.values, header.owner, caller.header.owner)
                return await self._answer(caller.header, replace(answer, token=token, values=values))
        raise unavailable("The run that called this one is not waiting for the form just now. Try again.")
