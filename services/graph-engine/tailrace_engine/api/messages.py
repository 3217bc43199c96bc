"""MessageService: the history of a conversation, suggested questions and feedback."""

from __future__ import annotations

import time

from tailrace.conversations.v1 import messages_pb2 as pb
from tailrace.executions import Values
from tailrace.runs.v1.events_pb2 import Node
from tailrace_engine.api.encoding import as_json_text, fill_form, fill_log, fill_usage, shown_status, timestamp
from tailrace_engine.api.requests import check_id, check_limit, check_page, check_user
from tailrace_engine.api.visitors import Visitor, Visitors
from tailrace_engine.asides import Asides
from tailrace_engine.core.links import Links, relinked
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.store.feedback import Feedback
from tailrace_engine.store.headings import Heading
from tailrace_engine.store.messages import Message, Place, Question
from tailrace_engine.store.stores import Stores
from tailrace_rpc.auth import Context
from tailrace_rpc.ids import derived_id, new_id
from tailrace_rpc.refusals import invalid, not_found

_TURNS_FOR_SUGGESTIONS = 3
_LONGEST_COMMENT = 20_000


class MessageServicer:
    def __init__(self, visitors: Visitors, stores: Stores, asides: Asides, files: Attachments) -> None:
        self._visitors = visitors
        self._stores = stores
        self._asides = asides
        self._files = files

    async def ListMessages(self, request: pb.ListMessagesRequest, context: Context) -> pb.ListMessagesResponse:
        visitor = await self._visitors.of_chat(context, request.user)
        limit, heading = check_limit(request.limit), await visitor.conversation(request.conversation_id)
        first = None
        if request.first_id:
            first = await self._stores.messages.place(
                check_id("first_id", request.first_id), *visitor.owner, heading.id
            )
            if first is None:
                raise not_found("First Message Not Exists.")
        found = await self._stores.messages.latest(heading.id, first.turn if first else None, limit + 1)
        held = [values for one in found[-limit:] for values in (one.details.inputs, _files_of(one))]
        links = await self._files.new_links(visitor.owner, held)
        messages = [self._message(visitor, heading, one, links) for one in found[-limit:]]
        return pb.ListMessagesResponse(messages=messages, has_more=len(found) > limit)

    async def SuggestQuestions(
        self, request: pb.SuggestQuestionsRequest, context: Context
    ) -> pb.SuggestQuestionsResponse:
        visitor = await self._visitors.of_chat(context, request.user)
        check_user(request.user)
        place = await visitor.message(request.message_id)
        assert isinstance(place, Place)
        if not visitor.version.program.features.suggested_questions_after_answer.enabled:
            raise invalid("The app has suggested_questions_after_answer turned off.", "bad_request")
        turns = await self._stores.conversations.history(place.conversation_id, place.turn + 1, _TURNS_FOR_SUGGESTIONS)
        said = visitor.masked([(turn.query, turn.answer) for turn in turns])
        questions = await self._asides.questions(visitor.version, said) if said else []
        return pb.SuggestQuestionsResponse(questions=[one for one in questions if visitor.moderated(one) == one])

    async def RateMessage(self, request: pb.RateMessageRequest, context: Context) -> pb.RateMessageResponse:
        visitor = await self._visitors.of(context, request.user)
        check_user(request.user)
        if request.rating not in ("like", "dislike", "") or len(request.comment) > _LONGEST_COMMENT:
            raise invalid(f"A rating is like or dislike, and a comment has at most {_LONGEST_COMMENT:,} characters.")
        message_id = check_id("message_id", request.message_id)
        where, now = (await visitor.message(message_id)).conversation_id, time.time()
        if request.rating:
            app_id, user_id = visitor.version.app_id, await self._stores.end_users.add(*visitor.owner)
            given = Feedback(message_id, new_id(), app_id, where, user_id, request.rating, now, now, request.comment)
            await self._stores.feedback.put(given, visitor.version.sealed)
        elif not await self._stores.feedback.remove(message_id):
            raise invalid("rating is required, as the message has no feedback to take back.")
        return pb.RateMessageResponse()

    async def ListFeedback(self, request: pb.ListFeedbackRequest, context: Context) -> pb.ListFeedbackResponse:
        visitor = await self._visitors.of(context)
        found = await self._stores.feedback.newest(
            visitor.version.app_id, *check_page(request.page, request.limit, 101)
        )
        return pb.ListFeedbackResponse(
            feedback=[
                pb.Feedback(
                    id=one.id,
                    app_id=one.app_id,
                    conversation_id=one.conversation_id,
                    message_id=one.message_id,
                    end_user_id=one.end_user_id,
                    rating=one.rating,
                    comment=visitor.masked(one.comment),
                    create_time=timestamp(one.created_at),
                    update_time=timestamp(one.updated_at),
                )
                for one in found
            ]
        )

    def _message(self, visitor: Visitor, heading: Heading, stored: Message, links: Links) -> pb.Message:
        content, details, answer = stored.content, stored.details, stored.content.answer
        files = relinked(_files_of(stored), links)
        for old, new in zip(details.files, files["answer"], strict=True):
            answer = answer.replace(str(old.get("url")), str(new.get("url")))
        message = pb.Message(
            id=stored.id,
            conversation_id=heading.id,
            inputs_json=as_json_text(visitor.masked(relinked(details.inputs, links))),
            query=visitor.masked(content.query),
            answer=visitor.masked(answer),
            status=shown_status(details.status),
            error=details.error,
            query_files_json=as_json_text(visitor.masked(files["query"])),
            answer_files_json=as_json_text(files["answer"]),
            rating=stored.rating,
            citations_json=as_json_text(details.citations),
            questions=[_question(stored.id, one) for one in details.questions],
            create_time=timestamp(details.created_at or heading.created_at),
        )
        fill_usage(details.usage, message.usage)
        for round in details.rounds:
            logged = message.rounds.add()
            logged.execution.id = derived_id(stored.id, round.execution)
            fill_log(round.log, round.started_at, logged)
        return message


def _files_of(message: Message) -> Values:
    return {"query": list(message.content.files), "answer": message.details.files}


def _question(run_id: str, stored: Question) -> pb.Question:
    question, node = pb.Question(), Node(id=stored.node.id, type=stored.node.type, title=stored.node.title)
    question.requested.execution.id = derived_id(run_id, stored.execution)
    question.requested.execution.node.CopyFrom(node)
    fill_form(stored.form, question.requested.form)
    if answer := stored.answer:
        filled = question.filled
        filled.node.CopyFrom(node)
        filled.action_id, filled.action_title, filled.content = answer.action_id, answer.action_title, answer.content
        filled.fields_json = as_json_text(answer.fields)
    return question
