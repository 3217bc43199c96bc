"""/v1/conversations: an end user's conversations, and their variables."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

import msgspec
from grpc.aio import Channel
from msgspec import Raw, Struct

from tailrace.conversations.v1 import service_pb2 as pb
from tailrace.conversations.v1.service_pb2_grpc import ConversationServiceStub
from tailrace_gateway.typed_route import FromUser, Limit, Page, typed_route
from tailrace_rpc.auth import Metadata


class _Listing(FromUser):
    last_id: str = ""
    limit: Limit = 20
    sort_by: Literal["created_at", "-created_at", "updated_at", "-updated_at"] = "-updated_at"


class _Which(FromUser):
    conversation_id: str


class _Renaming(_Which):
    name: str | None = None
    auto_generate: bool | None = False


class _VariableListing(_Which):
    last_id: str = ""
    limit: Limit = 20
    variable_name: str = ""


class _Setting(_Which):
    variable_id: str
    value: Any


class Conversation(Struct):
    id: str
    name: str
    inputs: Raw
    status: str
    introduction: str
    created_at: int
    updated_at: int


class Variable(Struct):
    """A value that is not text is written as JSON."""

    id: str
    name: str
    value_type: str
    value: str
    description: str
    created_at: int
    updated_at: int


class ConversationApi:
    def __init__(self, channel: Channel, request_bytes: int) -> None:
        self._stub, route = ConversationServiceStub(channel), partial(typed_route, request_bytes)
        self.routes = [
            route("GET", "/conversations", self.conversations),
            route("POST", "/conversations/{conversation_id}/name", self.rename),
            route("DELETE", "/conversations/{conversation_id}", self.delete),
            route("GET", "/conversations/{conversation_id}/variables", self.variables),
            route("PUT", "/conversations/{conversation_id}/variables/{variable_id}", self.set_variable),
        ]

    async def conversations(self, asked: _Listing, metadata: Metadata) -> Page[Conversation]:
        """Lists an end user's conversations."""
        wanted = pb.ListConversationsRequest(
            user=asked.user_name, last_id=asked.last_id, limit=asked.limit, sort_by=asked.sort_by
        )
        found = await self._stub.ListConversations(wanted, metadata=metadata)
        return Page(asked.limit, found.has_more, list(map(_conversation, found.conversations)))

    async def rename(self, asked: _Renaming, metadata: Metadata) -> Conversation:
        """Names a conversation, or has the app's model name it."""
        wanted = pb.RenameConversationRequest(
            user=asked.user_name,
            conversation_id=asked.conversation_id,
            name=asked.name or "",
            auto_generate=bool(asked.auto_generate),
        )
        return _conversation((await self._stub.RenameConversation(wanted, metadata=metadata)).conversation)

    async def delete(self, asked: _Which, metadata: Metadata) -> None:
        """Stops a conversation's runs, and deletes it with them."""
        wanted = pb.DeleteConversationRequest(user=asked.user_name, conversation_id=asked.conversation_id)
        await self._stub.DeleteConversation(wanted, metadata=metadata)

    async def variables(self, asked: _VariableListing, metadata: Metadata) -> Page[Variable]:
        """Lists a conversation's variables."""
        wanted = pb.ListVariablesRequest(
            user=asked.user_name,
            conversation_id=asked.conversation_id,
            last_id=asked.last_id,
            limit=asked.limit,
            name=asked.variable_name,
        )
        found = await self._stub.ListVariables(wanted, metadata=metadata)
        return Page(asked.limit, found.has_more, list(map(_variable, found.variables)))

    async def set_variable(self, asked: _Setting, metadata: Metadata) -> Variable:
        """Sets a conversation's variable, once no turn is running."""
        wanted = pb.SetVariableRequest(
            user=asked.user_name,
            conversation_id=asked.conversation_id,
            variable_id=asked.variable_id,
            value_json=msgspec.json.encode(asked.value).decode(),
        )
        return _variable((await self._stub.SetVariable(wanted, metadata=metadata)).variable)


def _conversation(one: pb.Conversation) -> Conversation:
    times = one.create_time.seconds, one.update_time.seconds
    return Conversation(one.id, one.name, Raw(one.inputs_json), "normal", one.introduction, *times)


def _variable(one: pb.Variable) -> Variable:
    value = msgspec.json.decode(one.value_json) if one.value_json.startswith('"') else one.value_json
    times = one.create_time.seconds, one.update_time.seconds
    return Variable(one.id, one.name, one.value_type, value, one.description, *times)
