"""ConversationService: an end user's conversations, and their variables."""

from __future__ import annotations

import asyncio
import time
import uuid
from typing import Any

from tailrace.conversations.v1 import service_pb2 as pb
from tailrace.executions import Values
from tailrace_dsl import Variable, value_types
from tailrace_engine.api.encoding import as_json_text, timestamp
from tailrace_engine.api.naming import Namer
from tailrace_engine.api.requests import check_id, check_limit, decode
from tailrace_engine.api.visitors import Visitor, Visitors
from tailrace_engine.core.links import relinked
from tailrace_engine.core.masking import MASK
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.erasing import Eraser
from tailrace_engine.running.runs import Runs
from tailrace_engine.running.turns import no_conversation
from tailrace_engine.store.headings import ORDERS, Heading
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import invalid, not_found

_LONGEST_NAME = 255
_TYPE_NAMES = {"integer": "number", "float": "number"}


class ConversationServicer:
    def __init__(self, visitors: Visitors, runs: Runs, namer: Namer, eraser: Eraser, files: Attachments) -> None:
        self._visitors = visitors
        self._runs = runs
        self._stores = runs.stores
        self._namer = namer
        self._eraser = eraser
        self._files = files

    async def ListConversations(
        self, request: pb.ListConversationsRequest, context: Context
    ) -> pb.ListConversationsResponse:
        visitor = await self._visitors.of_chat(context, request.user)
        limit, order, last = check_limit(request.limit), request.sort_by or "-updated_at", None
        if order not in ORDERS:
            raise invalid(f"sort_by must be one of {', '.join(ORDERS)}.")
        if request.last_id:
            last = await self._stores.headings.find(check_id("last_id", request.last_id), *visitor.owner)
            if last is None:
                raise not_found("Last Conversation Not Exists.")
        found = await self._stores.headings.page(*visitor.owner, order, last, limit + 1)
        named = await self._namer.named(visitor, found[:limit])
        return pb.ListConversationsResponse(
            conversations=await self._conversations(visitor, named), has_more=len(found) > limit
        )

    async def RenameConversation(
        self, request: pb.RenameConversationRequest, context: Context
    ) -> pb.RenameConversationResponse:
        visitor = await self._visitors.of_chat(context, request.user)
        if not request.auto_generate and not 0 < len(request.name.strip()) <= _LONGEST_NAME:
            raise invalid(f"name is required, unless auto_generate is true: 1 to {_LONGEST_NAME} characters.")
        heading = await visitor.conversation(request.conversation_id)
        name = await self._namer.generate(visitor, heading) if request.auto_generate else request.name.strip()
        heading = heading._replace(name=name, updated_at=time.time())
        await self._stores.headings.rename(heading.id, name, heading.updated_at, visitor.version.sealed)
        (renamed,) = await self._conversations(visitor, [heading])
        return pb.RenameConversationResponse(conversation=renamed)

    async def DeleteConversation(
        self, request: pb.DeleteConversationRequest, context: Context
    ) -> pb.DeleteConversationResponse:
        heading = await (await self._visitors.of_chat(context, request.user)).conversation(request.conversation_id)
        await asyncio.shield(self._eraser.erase(heading.id))  # A caller that hangs up leaves nothing half deleted.
        return pb.DeleteConversationResponse()

    async def ListVariables(self, request: pb.ListVariablesRequest, context: Context) -> pb.ListVariablesResponse:
        visitor = await self._visitors.of_chat(context, request.user)
        limit, heading = check_limit(request.limit), await visitor.conversation(request.conversation_id)
        declared = _declared(visitor, heading)
        ids = list(declared)
        if request.last_id:
            if (last_id := request.last_id.lower()) not in declared:
                raise invalid("last_id names no variable of this conversation.")
            ids = ids[ids.index(last_id) + 1 :]
        ids = [id for id in ids if request.name in declared[id].name]
        values = visitor.version.program.variables_from(await self._stored(visitor, heading))
        values = relinked(values, await self._files.new_links(visitor.owner, [values]))
        variables = [self._variable(visitor, heading, id, declared[id], values) for id in ids[:limit]]
        return pb.ListVariablesResponse(variables=variables, has_more=len(ids) > limit)

    async def SetVariable(self, request: pb.SetVariableRequest, context: Context) -> pb.SetVariableResponse:
        visitor = await self._visitors.of_chat(context, request.user)
        heading, id = await visitor.conversation(request.conversation_id), request.variable_id.lower()
        if (variable := _declared(visitor, heading).get(id)) is None:
            raise not_found("Conversation Variable Not Exists.")
        value: Any = decode("value", request.value_json, object)
        if not value_types.fits(value, variable.value_type):
            raise invalid(f"The variable {variable.name} takes only the type {variable.value_type}.", "bad_request")
        if value_types.is_too_deep(value):
            raise invalid(f"The value must be nested at most {value_types.MAX_DEPTH} levels deep.")
        values = {variable.name: value}
        heading = await asyncio.shield(self._write(visitor, heading, values))  # The turn is held to the write's end.
        return pb.SetVariableResponse(variable=self._variable(visitor, heading, id, variable, values))

    async def _write(self, visitor: Visitor, heading: Heading, changes: Values) -> Heading:
        turn = await self._runs.turns.acquire(heading.id)
        try:
            values, now = await self._stored(visitor, heading) | changes, time.time()
            await self._stores.conversations.set_variables(heading.id, values, now, visitor.version.sealed)
            return heading._replace(updated_at=now)
        finally:
            turn.release()

    async def _stored(self, visitor: Visitor, heading: Heading) -> Values:
        if found := await self._stores.conversations.find(heading.id, *visitor.owner):
            return found.variables
        raise no_conversation()

    async def _conversations(self, visitor: Visitor, headings: list[Heading]) -> list[pb.Conversation]:
        links = await self._files.new_links(visitor.owner, [heading.first.details.inputs for heading in headings])
        return [
            pb.Conversation(
                id=heading.id,
                name=visitor.masked(heading.name),
                inputs_json=as_json_text(visitor.masked(relinked(heading.first.details.inputs, links))),
                introduction=visitor.masked(heading.first.details.introduction),
                create_time=timestamp(heading.created_at),
                update_time=timestamp(heading.updated_at),
            )
            for heading in headings
        ]

    def _variable(self, visitor: Visitor, heading: Heading, id: str, variable: Variable, values: Values) -> pb.Variable:
        value = values[variable.name]
        return pb.Variable(
            id=id,
            name=variable.name,
            value_type=_TYPE_NAMES.get(variable.value_type, variable.value_type),
            value_json=as_json_text(MASK if variable.value_type == "secret" else visitor.moderated(value)),
            description=variable.description,
            create_time=timestamp(heading.created_at),
            update_time=timestamp(heading.updated_at),
        )


def _declared(visitor: Visitor, heading: Heading) -> dict[str, Variable]:
    """By their ids."""
    variables = visitor.version.program.conversation_variables
    return {str(uuid.uuid5(uuid.UUID(heading.id), variable.name)): variable for variable in variables}
