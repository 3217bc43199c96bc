"""A file as part of a message."""

from __future__ import annotations

from typing import Any

from tailrace.files import File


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
