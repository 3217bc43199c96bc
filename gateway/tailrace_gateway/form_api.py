"""/v1/form/human_input: the forms that runs wait for."""

from __future__ import annotations

from functools import partial
from typing import Any

import msgspec
from grpc.aio import Channel
from msgspec import Raw, Struct

from tailrace.forms.v1 import service_pb2 as pb
from tailrace.forms.v1.service_pb2_grpc import FormServiceStub
from tailrace_gateway.records import Json, form_definition
from tailrace_gateway.typed_route import FromUser, typed_route
from tailrace_rpc.auth import Metadata


class _Which(Struct):
    token: str


class _Answer(FromUser):
    token: str
    action: str
    inputs: Any = {}


class FormApi:
    def __init__(self, channel: Channel, request_bytes: int) -> None:
        self._stub, route = FormServiceStub(channel), partial(typed_route, request_bytes)
        self.routes = [
            route("GET", "/form/human_input/{token}", self.form),
            route("POST", "/form/human_input/{token}", self.submit),
        ]

    async def form(self, asked: _Which, metadata: Metadata) -> Json:
        """Gives a form that is open."""
        form = (await self._stub.GetForm(pb.GetFormRequest(token=asked.token), metadata=metadata)).form
        return form_definition(form) | {"user_actions": Raw(form.actions_json)}

    async def submit(self, asked: _Answer, metadata: Metadata) -> Json:
        """Answers a form."""
        inputs = msgspec.json.encode(asked.inputs).decode()
        answer = pb.SubmitFormRequest(token=asked.token, user=asked.user_name, action=asked.action, inputs_json=inputs)
        await self._stub.SubmitForm(answer, metadata=metadata)
        return {}
