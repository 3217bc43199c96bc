"""The services that an app's front end calls, beside those for runs, forms and files."""

from __future__ import annotations

from tailrace.audio.v1 import service_pb2 as audio_pb
from tailrace.conversations.v1 import messages_pb2 as messages_pb
from tailrace.conversations.v1 import service_pb2 as conversations_pb
from tailrace.profiles.v1 import service_pb2 as profiles_pb
from tailrace.runs.v1 import logs_pb2 as logs_pb
from tailrace_engine.api.audio import AudioServicer
from tailrace_engine.api.conversations import ConversationServicer
from tailrace_engine.api.logs import LogServicer
from tailrace_engine.api.messages import MessageServicer
from tailrace_engine.api.naming import Namer
from tailrace_engine.api.profiles import ProfileServicer
from tailrace_engine.api.visitors import Visitors
from tailrace_engine.asides import Asides
from tailrace_engine.catalog import Catalog
from tailrace_engine.running.attachments import Attachments
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.erasing import Eraser
from tailrace_engine.running.runs import Runs
from tailrace_engine.tools import Tools
from tailrace_files import Storage
from tailrace_rpc.serving import Endpoint


def front_end_endpoints(
    catalog: Catalog, runs: Runs, commands: Commands, asides: Asides, tools: Tools, storage: Storage, file_bytes: int
) -> list[Endpoint]:
    stores, files = runs.stores, Attachments(storage, tools)
    visitors = Visitors(catalog, stores)
    servicers = {
        conversations_pb: ConversationServicer(visitors, runs, Namer(asides, runs), Eraser(runs, commands), files),
        messages_pb: MessageServicer(visitors, stores, asides, files),
        logs_pb: LogServicer(catalog, stores.logs),
        profiles_pb: ProfileServicer(visitors, stores.end_users, file_bytes),
        audio_pb: AudioServicer(visitors, runs, asides, tools, storage),
    }
    return [Endpoint(proto.DESCRIPTOR, servicer, token=None) for proto, servicer in servicers.items()]
