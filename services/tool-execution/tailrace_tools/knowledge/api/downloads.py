"""Documents, as they were uploaded."""

from __future__ import annotations

import asyncio
import io
import zipfile
from collections.abc import Sequence

from grpc import StatusCode
from msgspec import Struct
from sqlalchemy import select

from tailrace.knowledge.v1.service_pb2 import File
from tailrace_files.links import Links
from tailrace_rpc.refusals import Refusal, invalid
from tailrace_settings import Settings
from tailrace_tools.knowledge.api.arguments import Ids, OfDataset, OfDocument
from tailrace_tools.knowledge.records import Json
from tailrace_tools.store.knowledge import KnowledgeStore, Row, missing
from tailrace_tools.store.schema import documents, originals

_FILES = select(documents.c.position, documents.c.file, originals.c.content).join_from(documents, originals)


class _Link(Struct):
    document_id: str
    expires: str = ""
    sign: str = ""


class _Zip(OfDataset, kw_only=True):
    document_ids: Ids


class Downloads:
    def __init__(self, settings: Settings, store: KnowledgeStore) -> None:
        self._store = store
        self._links = Links(settings)
        self._most_bytes = settings.limits.file_bytes

    async def link_document(self, asked: OfDocument) -> Json:
        document = await self._store.document(asked.dataset_id, asked.document_id)
        return {"url": self._links.to(document.id).replace("/file-preview?", "/document?")}

    async def follow_link(self, asked: _Link) -> File:
        if not self._links.is_valid(asked.document_id, asked.expires, asked.sign):
            raise Refusal(StatusCode.PERMISSION_DENIED, "forbidden", "The link is not valid, or has expired.")
        row = await self._store.one("document", _FILES.where(documents.c.id == asked.document_id))
        return File(name=row.file["name"], mime_type=row.file["mime_type"], content=row.content)

    async def zip_documents(self, asked: _Zip) -> File:
        chosen = (documents.c.dataset_id == asked.dataset_id) & documents.c.id.in_(asked.document_ids)
        sizes = [row.file["size"] for row in await self._store.read(select(documents.c.file).where(chosen))]
        if not sizes or len(sizes) < len(set(asked.document_ids)):
            raise missing("document")
        if sum(sizes) > self._most_bytes:
            raise invalid(f"The files are larger than {self._most_bytes:,} bytes (limits.file_bytes). Ask for fewer.")
        rows = await self._store.read(_FILES.where(chosen).order_by(documents.c.position))
        return File(name="documents.zip", mime_type="application/zip", content=await asyncio.to_thread(_zipped, rows))


def _zipped(rows: Sequence[Row]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for position, file, content in rows:
            name = file["name"]
            archive.writestr(f"{position}/{name}" if name in archive.NameToInfo else name, content)
    return packed.getvalue()
