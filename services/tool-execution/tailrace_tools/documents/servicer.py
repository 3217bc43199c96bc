"""The gRPC face of document extraction."""

from __future__ import annotations

from opentelemetry.trace import SpanKind

from tailrace.tools.v1 import documents_pb2 as pb
from tailrace.tools.v1.message_pb2 import Failure
from tailrace_files import FileError, Owner, Storage
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of
from tailrace_tools.documents.messages import Job
from tailrace_tools.documents.pool import Pool


class DocumentServicer:
    def __init__(self, storage: Storage, pool: Pool) -> None:
        self._storage = storage
        self._pool = pool

    async def ExtractText(self, request: pb.ExtractTextRequest, context: Context) -> pb.ExtractTextResponse:
        with tracing.span("extract text", SpanKind.SERVER, parent=metadata_of(context)) as span:
            try:
                text = await self._extract(request.file_id, Owner(request.owner.app_id, request.owner.user))
            except FileError as error:
                tracing.mark_failed(span, "TextExtractionError")
                return pb.ExtractTextResponse(failure=Failure(type="TextExtractionError", message=str(error)))
            return pb.ExtractTextResponse(text=text)

    async def _extract(self, file_id: str, owner: Owner) -> str:
        file = await self._storage.find(file_id, *owner)
        # A file is loaded only when its turn comes, so a queue holds no memory.
        async with self._pool.room:
            content = await self._storage.read(file, owner)
            result = await self._pool.run(Job(file["extension"], file["mime_type"], content))
        if result.problem:
            raise FileError(f"Cannot read {file['filename']}: {result.problem}")
        return result.text
