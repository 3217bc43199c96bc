"""FormService."""

from __future__ import annotations

from typing import Any

from tailrace.forms.v1 import service_pb2 as pb
from tailrace_engine.api.callers import Callers
from tailrace_engine.api.encoding import fill_form
from tailrace_engine.api.requests import check_user, decode
from tailrace_engine.running.commands import Commands
from tailrace_rpc.auth import Context


class FormServicer:
    def __init__(self, callers: Callers, commands: Commands) -> None:
        self._callers = callers
        self._commands = commands

    async def GetForm(self, request: pb.GetFormRequest, context: Context) -> pb.GetFormResponse:
        record, response = (
            await self._commands.open_form(request.token, await self._callers.app_of(context)),
            pb.GetFormResponse(),
        )
        fill_form(record.form, response.form)
        return response

    async def SubmitForm(self, request: pb.SubmitFormRequest, context: Context) -> pb.SubmitFormResponse:
        app_id, inputs = (
            await self._callers.app_of(context),
            decode("inputs", request.inputs_json or "{}", dict[str, Any]),
        )
        await self._commands.submit(request.token, app_id, check_user(request.user), request.action, inputs)
        return pb.SubmitFormResponse()
