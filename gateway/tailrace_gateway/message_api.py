"""/v1/messages: history, suggested questions and feedback."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

import msgspec
from grpc.aio import Channel
from msgspec import Meta, Raw, Struct

from tailrace.conversations.v1 import messages_pb2 as pb
from tailrace.conversations.v1.messages_pb2_grpc import MessageServiceStub
from tailrace.files import File
from tailrace.measures import usage_of
from tailrace.usage import plain
from tailrace_gateway.records import Json, filled_data, form_data
from tailrace_gateway.thoughts import past_thought
from tailrace_gateway.typed_route import Done, FromUser, Limit, Page, PageNumber, typed_route
from tailrace_rpc.auth import Metadata

# A conversation here is a line and no tree. This is how Dify says so.
_NO_PARENT = "00000000-0000-0000-0000-000000000000"
_STATUSES = {"failed": "error", "paused": "paused"}


class _Listing(FromUser):
    conversation_id: str
    first_id: str = ""
    limit: Limit = 20


class _Which(FromUser):
    message_id: str


class _Rating(_Which):
    rating: Literal["like", "dislike"] | None = None
    content: str | None = None


class _FeedbackListing(Struct):
    page: PageNumber = 1
    limit: Annotated[int, Meta(ge=1, le=101)] = 20


class Message(Struct, kw_only=True):
    id: str
    conversation_id: str
    parent_message_id: str = _NO_PARENT
    inputs: Raw
    query: str
    answer: str
    status: str
    error: str | None
    message_files: list[Json]
    feedback: Json | None
    retriever_resources: Raw
    agent_thoughts: list[Json]
    extra_contents: list[Json]
    message_tokens: int
    answer_tokens: int
    total_tokens: int
    provider_response_latency: float
    total_price: str
    currency: str = "USD"
    created_at: int


class Suggestions(Done):
    data: list[str] = []


class Feedback(Struct, kw_only=True):
    id: str
    app_id: str
    conversation_id: str
    message_id: str
    rating: str
    content: str | None
    from_source: str = "user"
    from_end_user_id: str
    from_account_id: None = None
    created_at: datetime
    updated_at: datetime


class FeedbackPage(Struct):
    data: list[Feedback]


class MessageApi:
    def __init__(self, channel: Channel, request_bytes: int) -> None:
        self._stub, route = MessageServiceStub(channel), partial(typed_route, request_bytes)
        self.routes = [
            route("GET", "/messages", self.messages),
            route("GET", "/messages/{message_id}/suggested", self.suggest),
            route("POST", "/messages/{message_id}/feedbacks", self.rate),
            route("GET", "/app/feedbacks", self.feedback),
        ]

    async def messages(self, asked: _Listing, metadata: Metadata) -> Page[Message]:
        """Gives a conversation's latest messages, or those before first_id, oldest first."""
        wanted = pb.ListMessagesRequest(
            user=asked.user_name, conversation_id=asked.conversation_id, first_id=asked.first_id, limit=asked.limit
        )
        found = await self._stub.ListMessages(wanted, metadata=metadata)
        return Page(asked.limit, found.has_more, list(map(_message, found.messages)))

    async def suggest(self, asked: _Which, metadata: Metadata) -> Suggestions:
        """Suggests what the user might ask after a message."""
        wanted = pb.SuggestQuestionsRequest(user=asked.user_name, message_id=asked.message_id)
        return Suggestions(data=(await self._stub.SuggestQuestions(wanted, metadata=metadata)).questions[:])

    async def rate(self, asked: _Rating, metadata: Metadata) -> Done:
        """Sets the feedback on a message. No rating takes it back."""
        wanted = pb.RateMessageRequest(
            user=asked.user_name, message_id=asked.message_id, rating=asked.rating or "", comment=asked.content or ""
        )
        await self._stub.RateMessage(wanted, metadata=metadata)
        return Done()

    async def feedback(self, asked: _FeedbackListing, metadata: Metadata) -> FeedbackPage:
        """Lists the feedback of all users, newest first."""
        found = await self._stub.ListFeedback(
            pb.ListFeedbackRequest(page=asked.page, limit=asked.limit), metadata=metadata
        )
        return FeedbackPage(list(map(_feedback, found.feedback)))


def _message(one: pb.Message) -> Message:
    usage = usage_of(one.usage)
    files = {"user": one.query_files_json, "assistant": one.answer_files_json}
    return Message(
        id=one.id,
        conversation_id=one.conversation_id,
        inputs=Raw(one.inputs_json),
        query=one.query,
        answer=one.answer,
        status=_STATUSES.get(one.status, "normal"),
        error=one.error or None,
        message_files=[_file(file, sender) for sender, listed in files.items() for file in msgspec.json.decode(listed)],
        feedback={"rating": one.rating} if one.rating else None,
        retriever_resources=Raw(one.citations_json),
        agent_thoughts=[past_thought(round, one.id) for round in one.rounds],
        extra_contents=[_question(question, one.id) for question in one.questions],
        message_tokens=usage.prompt_tokens,
        answer_tokens=usage.completion_tokens,
        total_tokens=usage.tokens,
        provider_response_latency=usage.latency,
        total_price=plain(usage.price),
        created_at=one.create_time.seconds,
    )


def _file(file: File, sender: str) -> Json:
    fields = {
        name: file.get(name) for name in ("id", "filename", "type", "url", "mime_type", "size", "transfer_method")
    }
    return fields | {"belongs_to": sender, "upload_file_id": file.get("related_id")}


def _question(question: pb.Question, run_id: str) -> Json:
    content = {
        "type": "human_input",
        "workflow_run_id": run_id,
        "submitted": question.HasField("filled"),
        "form_definition": form_data(question.requested) | {"display_in_ui": True},
    }
    return content | {"form_submission_data": filled_data(question.filled)} if content["submitted"] else content


def _feedback(one: pb.Feedback) -> Feedback:
    return Feedback(
        id=one.id,
        app_id=one.app_id,
        conversation_id=one.conversation_id or one.message_id,  # Dify gives each completion a conversation of its own.
        message_id=one.message_id,
        rating=one.rating,
        content=one.comment or None,
        from_end_user_id=one.end_user_id,
        created_at=one.create_time.ToDatetime(UTC),
        updated_at=one.update_time.ToDatetime(UTC),
    )
