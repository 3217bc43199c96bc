"""What a server answered, as text or as a stored file."""

from __future__ import annotations

import re
from typing import NamedTuple

import msgspec
from aiohttp import ClientResponse

from tailrace.files import File
from tailrace.tools.v1 import http_pb2 as pb
from tailrace_files import Owner, Storage
from tailrace_files.storage import CHUNK_BYTES
from tailrace_tools.errors import ToolError

_TEXT_TYPES = re.compile(r"text/.*|application/.*(json|jsonl|\bxml|javascript|urlencoded|yaml|graphql)(-.*)?")


class Download(NamedTuple):
    status: int
    name: str
    mime_type: str
    """Empty if the server states none."""
    charset: str
    content: bytes


async def read_download(response: ClientResponse, most_bytes: int) -> Download:
    mime_type = response.content_type if "Content-Type" in response.headers else ""
    charset, content = _valid(response.charset or ""), await _content(response, most_bytes)
    return Download(response.status, _valid(_name(response)), _valid(mime_type), charset, content)


async def read_reply(response: ClientResponse, storage: Storage, owner: Owner, text_bytes: int) -> pb.Reply:
    names = dict.fromkeys(name.lower() for name in response.headers)
    headers = [pb.Header(name=_valid(name), value=_valid(", ".join(response.headers.getall(name)))) for name in names]
    if not _is_file(response):
        return pb.Reply(status=response.status, headers=headers, text=await _text(response, text_bytes))
    file = await store(response, storage, owner, transfer_method="tool_file")
    return pb.Reply(status=response.status, headers=headers, file_json=msgspec.json.encode(file))


async def store(response: ClientResponse, storage: Storage, owner: Owner, **fields: str) -> File:
    chunks = response.content.iter_chunked(CHUNK_BYTES)
    return await storage.put(owner, _name(response), response.content_type, chunks, **fields)


def _name(response: ClientResponse) -> str:
    disposition = response.content_disposition
    return (disposition and disposition.filename) or response.url.name


def _is_file(response: ClientResponse) -> bool:
    if response.content.at_eof():
        return False
    if (disposition := response.content_disposition) and (disposition.type == "attachment" or disposition.filename):
        return True
    return "Content-Type" in response.headers and not _TEXT_TYPES.fullmatch(response.content_type)


async def _content(response: ClientResponse, most_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_chunked(CHUNK_BYTES):
        content += chunk
        if len(content) > most_bytes:
            message = f"The response is larger than {most_bytes:,} bytes (limits.value_bytes)."
            raise ToolError("ResponseSizeError", message)
    return bytes(content)


async def _text(response: ClientResponse, most_bytes: int) -> str:
    content = await _content(response, most_bytes)
    try:
        text = content.decode(response.charset or "utf-8", "replace")
    except LookupError:
        text = content.decode(errors="replace")
    return text.removeprefix("\ufeff")


def _valid(text: str) -> str:
    """aiohttp keeps a header's bytes that are not UTF-8 as surrogates, which no message can hold."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
