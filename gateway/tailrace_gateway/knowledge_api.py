"""/v1/datasets, and the same under /admin/v1. Each route is one operation of KnowledgeService."""

from __future__ import annotations

from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from tailrace.admin.v1 import knowledge_pb2 as keys_pb
from tailrace.admin.v1.knowledge_pb2_grpc import KnowledgeKeyServiceStub
from tailrace.knowledge.v1 import service_pb2 as pb
from tailrace.knowledge.v1.service_pb2_grpc import KnowledgeServiceStub
from tailrace_gateway.admin_route import admin_route
from tailrace_gateway.bodies import fields_in, read_body, token_of
from tailrace_gateway.engine import Engine
from tailrace_gateway.knowledge_signatures import Signatures
from tailrace_gateway.openapi import described
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import invalid

_BASE = "/{dataset_id}"
_DOCUMENT = f"{_BASE}/documents/{{document_id}}"
_SEGMENT = f"{_DOCUMENT}/segments/{{segment_id}}"
_UPLOADS = {f"{_BASE}/document/create": "CREATE_DOCUMENT", f"{_DOCUMENT}/update": "UPDATE_DOCUMENT"}
# The first that fits serves a request. Those with an underscore are Dify's older spellings.
_ROUTES = {
    "": {"POST": "CREATE_DATASET", "GET": "LIST_DATASETS"},
    "/tags": {"POST": "CREATE_TAG", "GET": "LIST_TAGS", "PATCH": "RENAME_TAG", "DELETE": "DELETE_TAG"},
    "/tags/binding": {"POST": "BIND_TAGS"},
    "/tags/unbinding": {"POST": "UNBIND_TAGS"},
    _BASE: {"GET": "GET_DATASET", "PATCH": "UPDATE_DATASET", "DELETE": "DELETE_DATASET"},
    f"{_BASE}/tags": {"GET": "LIST_DATASET_TAGS"},
    f"{_BASE}/retrieve": {"POST": "RETRIEVE"},
    f"{_BASE}/hit-testing": {"POST": "RETRIEVE"},
    f"{_BASE}/metadata": {"POST": "CREATE_FIELD", "GET": "LIST_FIELDS"},
    f"{_BASE}/metadata/built-in": {"GET": "LIST_BUILT_IN_FIELDS"},
    f"{_BASE}/metadata/built-in/{{action}}": {"POST": "SWITCH_BUILT_IN_FIELDS"},
    f"{_BASE}/metadata/{{metadata_id}}": {"PATCH": "RENAME_FIELD", "DELETE": "DELETE_FIELD"},
    **{
        f"{path}{joint}by{joint}{source}": {"POST": operation}
        for path, operation in _UPLOADS.items()
        for source in ("text", "file")
        for joint in "-_"
    },
    f"{_BASE}/documents": {"GET": "LIST_DOCUMENTS"},
    f"{_BASE}/documents/metadata": {"POST": "SET_METADATA"},
    f"{_BASE}/documents/download-zip": {"POST": "ZIP_DOCUMENTS"},
    f"{_BASE}/documents/status/{{action}}": {"PATCH": "SWITCH_DOCUMENTS"},
    f"{_BASE}/documents/{{batch}}/indexing-status": {"GET": "GET_INDEXING_STATUS"},
    _DOCUMENT: {"GET": "GET_DOCUMENT", "PATCH": "UPDATE_DOCUMENT", "DELETE": "DELETE_DOCUMENT"},
    f"{_DOCUMENT}/download": {"GET": "LINK_DOCUMENT"},
    f"{_DOCUMENT}/segments": {"POST": "CREATE_SEGMENTS", "GET": "LIST_SEGMENTS"},
    _SEGMENT: {"GET": "GET_SEGMENT", "POST": "UPDATE_SEGMENT", "DELETE": "DELETE_SEGMENT"},
    f"{_SEGMENT}/child_chunks": {"POST": "CREATE_CHILD_CHUNK", "GET": "LIST_CHILD_CHUNKS"},
    f"{_SEGMENT}/child_chunks/{{child_chunk_id}}": {"PATCH": "UPDATE_CHILD_CHUNK", "DELETE": "DELETE_CHILD_CHUNK"},
}
_REPEATED = ("tag_ids", "status")


def knowledge_routes(engine: Engine, request_bytes: int) -> list[Route]:
    stub, keys = KnowledgeServiceStub(engine.channel), KnowledgeKeyServiceStub(engine.channel)
    of_keys, signatures = partial(admin_route, request_bytes), Signatures(stub)

    def route(method: str, path: str, name: str) -> Route:
        operation = pb.Operation.Value(f"OPERATION_{name}")
        status = 201 if operation == pb.OPERATION_CREATE_FIELD else 200

        async def endpoint(request: Request) -> Response:
            metadata = () if operation == pb.OPERATION_FOLLOW_LINK else bearer(token_of(request))
            arguments, file = await _read(request, request_bytes, wants_file=path.endswith("file"))
            wanted = pb.OperateRequest(
                operation=operation, arguments_json=msgspec.json.encode(arguments).decode(), file=file
            )
            return _response(await stub.Operate(wanted, metadata=metadata), status)

        operation_of = partial(signatures.operation, operation, status, path.endswith("file"))
        return described(Route(path, endpoint, methods=[method]), operation_of)

    return [
        *(
            route(method, f"{prefix}/datasets{path}", name)
            for prefix in ("/v1", "/admin/v1")
            for path, operations in _ROUTES.items()
            for method, name in operations.items()
        ),
        route("GET", "/files/{document_id}/document", "FOLLOW_LINK"),
        of_keys("POST", "/knowledge-keys", keys.CreateKnowledgeKey, keys_pb.CreateKnowledgeKeyRequest, 201),
        of_keys("GET", "/knowledge-keys", keys.ListKnowledgeKeys, keys_pb.ListKnowledgeKeysRequest),
        of_keys("DELETE", "/knowledge-keys/{key_id}", keys.RevokeKnowledgeKey, keys_pb.RevokeKnowledgeKeyRequest),
    ]


async def _read(request: Request, most_bytes: int, wants_file: bool) -> tuple[dict[str, Any], pb.File | None]:
    body, file = await read_body(request, most_bytes), None
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        body, file = await _read_form(request, body)
    if wants_file and file is None and "document_id" not in request.path_params:
        raise invalid("Send one file, in the form field 'file'.", "no_file_uploaded")
    query = request.query_params
    listed = {name: query.getlist(name) if name in _REPEATED else value for name, value in query.items() if value}
    return {**listed, **fields_in(body), **request.path_params}, file


async def _read_form(request: Request, body: bytes) -> tuple[bytes, pb.File | None]:
    """Its field `data`, and its file."""

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, receive).form(max_files=3) as form:
        stated, uploads = form.get("data") or "", [one for one in form.getlist("file") if isinstance(one, UploadFile)]
        data = stated.encode() if isinstance(stated, str) else await stated.read()
        if not uploads:
            return data, None
        if len(uploads) > 1:
            raise invalid("Send one file at a time.", "too_many_files")
        if not (name := uploads[0].filename):
            raise invalid("The file has no name.", "filename_not_exists_error")
        return data, pb.File(name=name, mime_type=uploads[0].content_type or "", content=await uploads[0].read())


def _response(result: pb.OperateResponse, status: int) -> Response:
    if result.HasField("json"):
        return Response(result.json, status, media_type="application/json")
    if not result.HasField("file"):
        return Response(status_code=204)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(result.file.name, '')}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(result.file.content, headers=headers, media_type=result.file.mime_type)
