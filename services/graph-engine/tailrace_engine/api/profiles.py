"""ProfileService: what a front end needs to know of an app and its end users."""

from __future__ import annotations

from typing import Any

from grpc import StatusCode

from tailrace.profiles.v1 import service_pb2 as pb
from tailrace_dsl.features import Features
from tailrace_engine.api.encoding import as_json_text, timestamp
from tailrace_engine.api.visitors import Visitor, Visitors
from tailrace_engine.compiler import Program
from tailrace_engine.nodes.start import MOST_FILES
from tailrace_engine.store.end_users import EndUserStore
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import Refusal


class ProfileServicer:
    def __init__(self, visitors: Visitors, end_users: EndUserStore, file_bytes: int) -> None:
        self._visitors = visitors
        self._end_users = end_users
        self._file_bytes = file_bytes

    async def GetProfile(self, request: pb.GetProfileRequest, context: Context) -> pb.GetProfileResponse:
        visitor = await self._visitors.of(context)
        program = visitor.version.program
        looks = program.looks
        return pb.GetProfileResponse(
            name=visitor.masked(program.name),
            description=visitor.masked(looks.description),
            mode=program.mode,
            icon=pb.Icon(
                type=looks.icon_type,
                content=looks.icon,
                background=looks.icon_background,
                on_answers=looks.use_icon_as_answer_icon,
            ),
            inputs_json=as_json_text(visitor.masked(_inputs(program))),
            features_json=as_json_text(_shown(program.features, visitor)),
            tools=[
                need.name.rpartition("/")[2] for need in program.needs if need.kind == "tool" and need.name[-1] != "*"
            ],
            file_bytes=self._file_bytes,
            most_files=program.features.file_upload.number_limits or MOST_FILES,
        )

    async def GetEndUser(self, request: pb.GetEndUserRequest, context: Context) -> pb.GetEndUserResponse:
        app_id, user_id = (await self._visitors.of(context)).version.app_id, request.id.lower()
        if found := await self._end_users.find(app_id, user_id):
            return pb.GetEndUserResponse(id=user_id, app_id=app_id, user=found[1], create_time=timestamp(found[0]))
        raise Refusal(StatusCode.NOT_FOUND, "end_user_not_found", "The app has no such end user.")


def _inputs(program: Program) -> list[dict[str, Any]]:
    """With all that the file says of each, as a front end may use more of that than a run does."""
    start = next(node for node in program.graph.nodes if node.id == program.start.id)
    stated = start.data.get("variables") or [] if start.type == "start" else []
    return [
        {"label": one.variable, "required": one.required}
        | {name: value for name, value in fields.items() if value is not None}
        | {"variable": one.variable, "type": one.type}
        for one, fields in zip(program.start.inputs, stated, strict=False)
    ]


def _shown(features: Features, visitor: Visitor) -> dict[str, Any]:
    """Moderation's keywords are not for callers to see."""
    switches = {"suggested_questions_after_answer", "speech_to_text", "text_to_speech", "retriever_resource"}
    return features.model_dump(include=switches) | {
        "opening_statement": visitor.masked(features.opening_statement),
        "suggested_questions": visitor.masked(features.suggested_questions),
        "sensitive_word_avoidance": {"enabled": features.sensitive_word_avoidance.enabled},
        "file_upload": features.stated_file_upload,
    }
