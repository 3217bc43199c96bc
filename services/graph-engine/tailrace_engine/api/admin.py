"""AdminService: apps and keys."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from grpc import StatusCode

from tailrace.admin.v1 import service_pb2 as pb
from tailrace_dsl import InvalidApp, Problem
from tailrace_engine.api.encoding import timestamp
from tailrace_engine.api.tools import SourceServicer
from tailrace_engine.api.triggers import WebhookUrls
from tailrace_engine.applying import Applier, Change
from tailrace_engine.catalog import Catalog
from tailrace_engine.compiler import Program
from tailrace_engine.exports import export
from tailrace_engine.needs import Needs
from tailrace_engine.store.apps import AppRecord, AppStore, KeyRecord, VersionRecord
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import Refusal, detail, invalid


class AdminServicer:
    def __init__(
        self, catalog: Catalog, store: AppStore, needs: Needs, webhooks: WebhookUrls, sources: SourceServicer
    ) -> None:
        self._sources = sources
        self._webhooks = webhooks
        self._catalog = catalog
        self._store = store
        self._needs = needs

    async def CheckApp(self, request: pb.CheckAppRequest, context: Context) -> pb.CheckAppResponse:
        try:
            program = await self._catalog.compile(request.source)
        except InvalidApp as error:
            return pb.CheckAppResponse(problems=_problems(error.problems))
        inputs = [pb.Input(name=one.variable, type=one.type, required=one.required) for one in program.start.inputs]
        return pb.CheckAppResponse(
            problems=_problems(program.warnings), needs=await self._unmet("", program), inputs=inputs
        )

    async def CreateApp(self, request: pb.CreateAppRequest, context: Context) -> pb.CreateAppResponse:
        with refusing_invalid_apps():
            app_id, program, api_key = await self._catalog.create_app(request.source)
        needs = await self._unmet(app_id, program)
        return pb.CreateAppResponse(
            id=app_id,
            api_key=api_key,
            needs=needs,
            webhooks=self._webhooks.of(app_id, program),
            problems=_problems(program.warnings),
        )

    async def CreateVersion(self, request: pb.CreateVersionRequest, context: Context) -> pb.CreateVersionResponse:
        with refusing_invalid_apps():
            version, program = await self._catalog.create_version(request.app_id, request.source)
        await self._sources.refresh(request.app_id)
        needs = await self._unmet(request.app_id, program)
        return pb.CreateVersionResponse(version=_version(version), needs=needs, problems=_problems(program.warnings))

    async def ApplyApps(self, request: pb.ApplyAppsRequest, context: Context) -> pb.ApplyAppsResponse:
        files = {file.path: file.source for file in request.files}
        if len(files) < len(request.files) or not all(path and "\0" not in path for path in files):
            raise invalid("Each file needs a path of its own.", field="files")
        if request.on_new_name not in ("", "rename", "create"):
            raise invalid("on_new_name must be rename or create.", field="on_new_name")
        applied, changes = await Applier(self._catalog, self._store).apply(files, request.dry_run, request.on_new_name)
        for change in changes:
            if applied and change.app and change.action == "updated":
                await self._sources.refresh(change.app.id)
        return pb.ApplyAppsResponse(applied=applied, changes=[await self._change(one, applied) for one in changes])

    async def RollBack(self, request: pb.RollBackRequest, context: Context) -> pb.RollBackResponse:
        stored = await self._catalog.stored(request.app_id, request.version)
        made = await self.CreateVersion(pb.CreateVersionRequest(app_id=request.app_id, source=stored.source), context)
        return pb.RollBackResponse(version=made.version, needs=made.needs)

    async def ExportApp(self, request: pb.ExportAppRequest, context: Context) -> pb.ExportAppResponse:
        stored = await self._catalog.stored(request.app_id, request.version or None)
        current = await self._catalog.stored(request.app_id, None)
        return pb.ExportAppResponse(source=await asyncio.to_thread(export, stored, current))

    async def Bind(self, request: pb.BindRequest, context: Context) -> pb.BindResponse:
        with refusing_invalid_apps():
            version, program = await self._catalog.bind(request.app_id, request.kind, request.name, request.value)
        return pb.BindResponse(version=_version(version), needs=await self._unmet(request.app_id, program))

    async def ListApps(self, request: pb.ListAppsRequest, context: Context) -> pb.ListAppsResponse:
        return pb.ListAppsResponse(apps=map(_app, await self._store.apps()))

    async def GetApp(self, request: pb.GetAppRequest, context: Context) -> pb.GetAppResponse:
        app = await self._catalog.app(request.app_id)
        program, versions = (await self._catalog.version(app.version_id)).program, await self._store.versions(app.id)
        needs, webhooks = await self._unmet(app.id, program), self._webhooks.of(app.id, program)
        return pb.GetAppResponse(app=_app(app), versions=map(_version, versions), needs=needs, webhooks=webhooks)

    async def CreateKey(self, request: pb.CreateKeyRequest, context: Context) -> pb.CreateKeyResponse:
        app = await self._catalog.app(request.app_id)
        key, api_key = await self._store.add_key(app.id)
        return pb.CreateKeyResponse(key=key_message(key), api_key=api_key)

    async def ListKeys(self, request: pb.ListKeysRequest, context: Context) -> pb.ListKeysResponse:
        app = await self._catalog.app(request.app_id)
        return pb.ListKeysResponse(keys=map(key_message, await self._store.keys(app.id)))

    async def RevokeKey(self, request: pb.RevokeKeyRequest, context: Context) -> pb.RevokeKeyResponse:
        await self._catalog.revoke_key(request.app_id, request.key_id)
        return pb.RevokeKeyResponse()

    async def _change(self, change: Change, applied: bool) -> pb.Change:
        app, program, (diff, secrets) = change.app, change.program, change.difference or ("", [])
        moved_from = app.path if app and app.path != change.path else ""
        if applied and change.written:
            app = await self._catalog.app(change.written.app_id)
        message = pb.Change(path=change.path, action=change.action, diff=diff, secrets=secrets, moved_from=moved_from)
        message.problems.extend(_problems(change.problems))
        if app:
            message.app_id, message.name, message.version = app.id, app.name, app.version
        if program:
            message.name = program.name
            message.needs.extend(await self._unmet(message.app_id, program))
            message.problems.extend(_problems(program.warnings if change.action != "unchanged" else ()))
        return message

    async def _unmet(self, app_id: str, program: Program) -> list[pb.Need]:
        return [pb.Need(**need._asdict()) for need in await self._needs.unmet(app_id, program)]


@contextmanager
def refusing_invalid_apps() -> Iterator[None]:
    try:
        yield
    except InvalidApp as error:
        first, others = error.problems[0], len(error.problems) - 1
        message = f"Line {first.line}: {first.message}" + (f" (and {others} more)" if others else "")
        details = [detail(problem) for problem in _problems(error.problems)]
        raise Refusal(StatusCode.INVALID_ARGUMENT, "invalid_app", message, details) from None


def _problems(problems: Iterable[Problem]) -> list[pb.Problem]:
    return [pb.Problem(**asdict(problem)) for problem in problems]


def _app(app: AppRecord) -> pb.App:
    return pb.App(id=app.id, name=app.name, mode=app.mode, version=app.version, create_time=timestamp(app.created_at))


def _version(version: VersionRecord) -> pb.Version:
    return pb.Version(id=version.id, number=version.number, create_time=timestamp(version.created_at))


def key_message(key: KeyRecord) -> pb.Key:
    return pb.Key(id=key.id, prefix=key.prefix, create_time=timestamp(key.created_at))
