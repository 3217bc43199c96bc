"""What an MCP server gave, as a tool's result."""

from __future__ import annotations

import base64
import binascii
import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import mcp_types as types
import msgspec

from tailrace.files import File
from tailrace_files import FileError, Owner, Storage
from tailrace_tools.catalog.tool import Result
from tailrace_tools.errors import ToolError

Block = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents


async def result_of(blocks: Iterable[Block], structured: Any, storage: Storage, owner: Owner) -> Result:
    texts, files = [], []
    for block in blocks:
        match block.resource if isinstance(block, types.EmbeddedResource) else block:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                texts.append(text)
            case types.ImageContent() | types.AudioContent() as media:
                files.append(await _stored(storage, owner, media.type, media.mime_type, media.data))
            case types.BlobResourceContents() as blob:
                files.append(await _stored(storage, owner, unquote(blob.uri), blob.mime_type or "", blob.blob))
            case types.ResourceLink() as link:
                texts.append(f"[{link.name}]({link.uri})")
    if structured is not None and not texts:
        texts.append(json.dumps(structured, ensure_ascii=False))
    objects = [one for text in texts for one in _objects_in(text)]
    return Result("\n".join(texts), objects, files, structured if isinstance(structured, dict) else {})


def _objects_in(text: str) -> list[dict[str, Any]]:
    try:
        value = msgspec.json.decode(text, type=dict[str, Any] | list[dict[str, Any]])
    except (ValueError, RecursionError):
        return []
    return value if isinstance(value, list) else [value]


async def _stored(storage: Storage, owner: Owner, name: str, mime_type: str, encoded: str) -> File:
    try:
        return await storage.put(
            owner, name, mime_type, base64.b64decode(encoded.encode()), transfer_method="tool_file"
        )
    except (FileError, binascii.Error) as error:
        raise ToolError("FileError", f"A file from the MCP server cannot be stored: {error}") from None
