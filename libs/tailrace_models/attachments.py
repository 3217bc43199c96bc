"""A file as part of a message."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from typing import Any

from tailrace.chat import Message
from tailrace.files import File
from tailrace_files import Owner, Storage
from tailrace_models.routing import Route


async def with_files(message: Message, route: Route, storage: Storage, owner: Owner, detail: str = "high") -> Message:
    """Turns a message's `files` into parts of its content, less those that the model cannot read. Raises FileError."""
    if "files" not in message:
        return message
    parts = []
    for file in readable(message["files"], route):
        stored = await storage.find(str(file.get("related_id")), *owner)
        parts.append(content_part(stored, base64.b64encode(await storage.read(stored, owner)).decode(), detail))
    text = [{"type": "text", "text": message["content"]}] if message["content"] else []
    return {"role": message["role"], "content": [*parts, *text] if parts else message["content"]}


def readable(files: Sequence[File], route: Route) -> list[File]:
    return [file for file in files if file.get("type") in route.settings.accepts]


def content_part(file: File, base64_data: str, detail: str) -> dict[str, Any]:
    url = f"data:{file['mime_type']};base64,{base64_data}"
    match file["type"]:
        case "image":
            return {"type": "image_url", "image_url": {"url": url, "detail": detail}}
        case "audio":
            return {"type": "input_audio", "input_audio": {"data": base64_data, "format": file["extension"][1:]}}
        case "video":
            return {"type": "video_url", "video_url": {"url": url}}
        case _:
            return {"type": "file", "file": {"filename": file["filename"], "file_data": url}}
