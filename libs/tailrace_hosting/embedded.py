"""What `tailrace.load` stands on: the services in this process, with one file as their app."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from grpc.aio import AioRpcError

from tailrace.admin.v1 import service_pb2 as pb
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace.client.errors import InvalidApp, SetupError
from tailrace.client.transport import Messages, Transport, refusal_of
from tailrace_hosting.local import Local, local_services
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError
from tailrace_settings import SettingsError, load_settings

# The program's own, which the database shortens.
_SWITCH_INTERVAL = sys.getswitchinterval()


@asynccontextmanager
async def host_file(path: Path, data_dir: Path | None) -> AsyncIterator[Transport]:
    file = pb.AppFile(path=path.name, source=path.read_bytes())  # noqa: ASYNC240  # Nothing else runs yet.
    async with AsyncExitStack() as stack:
        stack.callback(sys.setswitchinterval, _SWITCH_INTERVAL)
        try:
            local = await stack.enter_async_context(local_services(load_settings(), data_dir))
        except (SettingsError, StartError) as error:
            raise SetupError(str(error)) from None
        yield _Channel(local, await install(local, file))


async def install(local: Local, file: pb.AppFile) -> str:
    """Gives an API key. In a folder that has been used before, the file is the same app as it was then."""
    admin, request = AdminServiceStub(local.channel), pb.ApplyAppsRequest(files=[file], on_new_name="rename")
    (change,) = (await admin.ApplyApps(request, metadata=local.as_admin)).changes
    if change.action in ("invalid", "skipped"):
        errors = [f"{file.path}:{one.line}: {one.message}\n  {one.fix}" for one in change.problems]
        raise InvalidApp("\n".join(errors) or f"{file.path} is not a Dify app.")
    return (await admin.CreateKey(pb.CreateKeyRequest(app_id=change.app_id), metadata=local.as_admin)).api_key


class _Channel(Transport):
    def __init__(self, local: Local, api_key: str) -> None:
        super().__init__(patience=0)
        self._channel = local.channel
        self._metadata = bearer(api_key)

    async def send(self, path: str, request: bytes | Messages) -> Messages:
        method: Any = self._channel.unary_stream if isinstance(request, bytes) else self._channel.stream_stream
        rpc = method(path)(request, metadata=self._metadata)
        try:
            async for response in rpc:
                yield response
        except AioRpcError as error:
            raise refusal_of(Refusal.from_error(error).to_status()) from None
        finally:
            rpc.cancel()
