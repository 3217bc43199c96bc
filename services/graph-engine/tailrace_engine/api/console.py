"""ConsoleService: opens, checks, saves and tries the documents of apps."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from grpc.aio import AioRpcError

from tailrace.admin.v1 import console_pb2 as pb
from tailrace.admin.v1.service_pb2 import Version as VersionMessage
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace_dsl import InvalidApp, Problem
from tailrace_dsl.loading import read_document
from tailrace_dsl.redaction import redacted
from tailrace_dsl.value_types import MAX_DEPTH, is_too_deep
from tailrace_dsl.writing import write_document
from tailrace_engine.agents import Agents
from tailrace_engine.api.admin import refusing_invalid_apps
from tailrace_engine.api.encoding import as_json_text, timestamp
from tailrace_engine.api.files import store
from tailrace_engine.api.requests import check_request, decode
from tailrace_engine.api.tools import SourceServicer
from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.compiler import Program
from tailrace_engine.editing import documents
from tailrace_engine.editing.signatures import signatures
from tailrace_engine.needs import Needs
from tailrace_engine.running.starting import Starter
from tailrace_files import Owner, Storage
from tailrace_models import Models
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import Refusal, invalid

_USER = "console"


class ConsoleServicer:
    def __init__(
        self,
        catalog: Catalog,
        needs: Needs,
        starter: Starter,
        agents: Agents,
        models: Models,
        sources: SourceServicer,
        storage: Storage,
    ) -> None:
        self._catalog = catalog
        self._needs = needs
        self._starter = starter
        self._agents = agents
        self._models = models
        self._sources = sources
        self._storage = storage

    async def GetPalette(self, request: pb.GetPaletteRequest, context: Context) -> pb.GetPaletteResponse:
        try:
            manifests = await self._agents.manifests()
        except AioRpcError as error:
            raise Refusal.from_error(error) from None
        response = pb.GetPaletteResponse(
            strategies_json=as_json_text(manifests), providers=self._models.router.available()
        )
        response.MergeFrom(await asyncio.to_thread(_schemas))
        return response

    async def ReadDocument(self, request: pb.ReadDocumentRequest, context: Context) -> pb.ReadDocumentResponse:
        with refusing_invalid_apps():
            document = await asyncio.to_thread(read_document, request.source)
        return pb.ReadDocumentResponse(document_json=as_json_text(document.value))

    async def WriteDocument(self, request: pb.WriteDocumentRequest, context: Context) -> pb.WriteDocumentResponse:
        with refusing_invalid_apps():
            original = await asyncio.to_thread(read_document, request.original.encode())
        file = await asyncio.to_thread(write_document, _document(request.document_json), original.text)
        return pb.WriteDocumentResponse(file=file)

    async def GetDocument(self, request: pb.GetDocumentRequest, context: Context) -> pb.GetDocumentResponse:
        version = await self._version(request.app_id, request.version_id)
        document = await asyncio.to_thread(documents.opened, version.source)
        return pb.GetDocumentResponse(document_json=as_json_text(document), version_id=version.id)

    async def CheckDocument(self, request: pb.CheckDocumentRequest, context: Context) -> pb.CheckDocumentResponse:
        document, response = _document(request.document_json), pb.CheckDocumentResponse()
        for node_id, types, implied in signatures(document):
            outputs = [pb.Output(name=name, type=kind) for name, kind in types.items()]
            response.signatures.add(
                node_id=node_id, outputs=outputs, implied_json=as_json_text(implied) if implied else ""
            )
        base = (await self._version(request.app_id, request.base_id)).source if request.app_id else b""
        source = await asyncio.to_thread(documents.saved, document, base)
        try:
            program = await self._compile(request.app_id, source)
            problems = [*program.warnings, *_overruled_secrets(document, program)]
        except InvalidApp as error:
            problems = error.problems
        else:
            response.inputs_json = as_json_text(_inputs(program))
            response.takes_files = program.attachments is not None
            for need in await self._needs.unmet(request.app_id, program):
                response.needs.add(**need._asdict())
        for problem in problems:
            response.problems.add(**asdict(problem))
        return response

    async def SaveDocument(self, request: pb.SaveDocumentRequest, context: Context) -> pb.SaveDocumentResponse:
        app_id = request.app_id
        base, replaced = await self._version(app_id, request.base_id), await self._version(app_id, request.replaces_id)
        source = await asyncio.to_thread(documents.saved, _document(request.document_json), base.source)
        current = await self._version(app_id)
        over = current if current.source == replaced.source else replaced  # A binding is a version of the same file.
        with refusing_invalid_apps():
            stored, _ = await self._catalog.create_version(
                app_id, source, request.publish, over.id if request.replaces_id else ""
            )
        if request.publish:
            await self._sources.refresh(app_id)
        version = VersionMessage(id=stored.id, number=stored.number, create_time=timestamp(stored.created_at))
        return pb.SaveDocumentResponse(version=version)

    async def TryApp(self, request: pb.TryAppRequest, context: Context) -> pb.TryAppResponse:
        version = await self._version(request.app_id, request.version_id)
        given = {name: getattr(request, name) for name in ("inputs_json", "query", "files_json", "conversation_id")}
        header = await self._starter.start_stored(version, check_request(StartRunRequest(user=_USER, **given), version))
        return pb.TryAppResponse(run_id=header.id, conversation_id=header.conversation_id)

    async def UploadInput(self, request: pb.UploadInputRequest, context: Context) -> pb.UploadInputResponse:
        owner = Owner((await self._catalog.app(request.app_id)).id, _USER)
        file = await store(self._storage, owner, request.name, request.mime_type, request.source)
        return pb.UploadInputResponse(file=file)

    async def _compile(self, app_id: str, source: bytes) -> Program:
        catalog = self._catalog
        return await (catalog.compile_next(await catalog.app(app_id), source) if app_id else catalog.compile(source))

    async def _version(self, app_id: str, version_id: str = "") -> Version:
        """By default the current one."""
        return await self._catalog.version_of(app_id, version_id, (await self._catalog.app(app_id)).version_id)


@functools.cache
def _schemas() -> pb.GetPaletteResponse:
    from tailrace_engine.editing import palette

    response = pb.GetPaletteResponse(sections_json=as_json_text(palette.sections()))
    for offer in palette.offers():
        facts = offer._asdict()
        response.node_types.add(
            schema_json=as_json_text(facts.pop("schema")), blank_json=as_json_text(facts.pop("blank")), **facts
        )
    return response


def _inputs(program: Program) -> Any:
    """A default may be a secret that the document hides."""
    inputs = redacted([one.model_dump() for one in program.start.inputs]).value
    return program.plan.secrets.mask(inputs) if program.plan.secrets else inputs


def _overruled_secrets(document: documents.Data, program: Program) -> Iterator[Problem]:
    for row in documents.secret_variables(document):
        if row.get("value") and program.binder.get("secret", name := str(row.get("name"))):
            fix = f"Change it where it is bound: with `tailrace bind APP secret {name} VALUE`, or in tailrace.toml."
            yield Problem(f"The secret {name} is bound, so its value here is not used", fix, severity="warning")


def _document(text: str) -> documents.Data:
    document = decode("document", text, documents.Data)
    if is_too_deep(document):
        raise invalid(f"The document nests deeper than {MAX_DEPTH} levels.")
    return document
