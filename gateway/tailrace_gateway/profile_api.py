"""/v1/info and its kin: what an app says about itself and its end users."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import partial

import msgspec
from grpc.aio import Channel
from msgspec import Struct

from tailrace.profiles.v1 import service_pb2 as pb
from tailrace.profiles.v1.service_pb2_grpc import ProfileServiceStub
from tailrace_gateway.records import TENANT_ID, Json
from tailrace_gateway.typed_route import typed_route
from tailrace_rpc.auth import Metadata

# A tool's icon is in no app's file.
_TOOL_ICON = {"background": "#F2F4F7", "content": "🔧"}
_SIZE_LIMITS = ("file_size_limit", "image_file_size_limit", "audio_file_size_limit", "video_file_size_limit")


class _Nothing(Struct):
    pass


class _Which(Struct):
    end_user_id: str


class Info(Struct):
    name: str
    description: str
    mode: str
    tags: list[str] = []
    author_name: str = ""


class Parameters(Struct):
    user_input_form: list[Json]
    system_parameters: dict[str, int]
    opening_statement: str
    suggested_questions: list[str]
    suggested_questions_after_answer: Json
    speech_to_text: Json
    text_to_speech: Json
    retriever_resource: Json
    sensitive_word_avoidance: Json
    file_upload: Json
    annotation_reply: Json
    more_like_this: Json


class ToolIcons(Struct):
    tool_icons: dict[str, dict[str, str]]


class Site(Struct):
    """What has a default is in no app's file."""

    title: str
    description: str
    icon_type: str
    icon: str
    icon_background: str
    use_icon_as_answer_icon: bool
    icon_url: None = None
    chat_color_theme: str = ""
    chat_color_theme_inverted: bool = False
    copyright: str = ""
    privacy_policy: str = ""
    custom_disclaimer: str = ""
    input_placeholder: None = None
    default_language: str = "en-US"
    show_workflow_steps: bool = True


class EndUser(Struct):
    id: str
    app_id: str
    external_user_id: str
    session_id: str
    created_at: datetime
    updated_at: datetime
    tenant_id: str = TENANT_ID
    type: str = "service-api"
    name: None = None
    is_anonymous: bool = False


class ProfileApi:
    def __init__(self, channel: Channel, request_bytes: int) -> None:
        self._stub, route = ProfileServiceStub(channel), partial(typed_route, request_bytes, "GET")
        self.routes = [
            route("/info", self.info),
            route("/parameters", self.parameters),
            route("/meta", self.meta),
            route("/site", self.site),
            route("/end-users/{end_user_id}", self.end_user),
        ]

    async def info(self, asked: _Nothing, metadata: Metadata) -> Info:
        """Gives the app's name, description and mode."""
        app = await self._profile(metadata)
        return Info(app.name, app.description, app.mode)

    async def parameters(self, asked: _Nothing, metadata: Metadata) -> Parameters:
        """Gives the app's inputs, opening statement, features and limits."""
        app, off = await self._profile(metadata), {"enabled": False}
        inputs = [{one["type"]: one} for one in msgspec.json.decode(app.inputs_json)]
        limits = dict.fromkeys(_SIZE_LIMITS, app.file_bytes >> 20) | {"workflow_file_upload_limit": app.most_files}
        features = msgspec.json.decode(app.features_json)
        return Parameters(inputs, limits, **features, annotation_reply=off, more_like_this=off)

    async def meta(self, asked: _Nothing, metadata: Metadata) -> ToolIcons:
        """Gives an icon for each of the app's tools."""
        return ToolIcons(dict.fromkeys((await self._profile(metadata)).tools, _TOOL_ICON))

    async def site(self, asked: _Nothing, metadata: Metadata) -> Site:
        """Gives the title and icon for a page that shows the app."""
        app = await self._profile(metadata)
        return Site(
            app.name, app.description, app.icon.type, app.icon.content, app.icon.background, app.icon.on_answers
        )

    async def end_user(self, asked: _Which, metadata: Metadata) -> EndUser:
        """Says who is behind the id of an end user."""
        found = await self._stub.GetEndUser(pb.GetEndUserRequest(id=asked.end_user_id), metadata=metadata)
        first_seen = found.create_time.ToDatetime(UTC)
        return EndUser(found.id, found.app_id, found.user, found.user, first_seen, first_seen)

    async def _profile(self, metadata: Metadata) -> pb.GetProfileResponse:
        return await self._stub.GetProfile(pb.GetProfileRequest(), metadata=metadata)
