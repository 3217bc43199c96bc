"""What kind of file a name and a media type mean."""

from __future__ import annotations

import mimetypes
import re
from pathlib import PurePosixPath

UNKNOWN = "application/octet-stream"

_DOCUMENTS = (
    "txt md markdown mdx html htm csv tsv json xml yaml yml pdf doc docx xls xlsx ppt pptx epub eml msg vtt properties"
)
# Python's own table, which is the same on every host, and what it lacks.
_TYPES = mimetypes.MimeTypes()
_OFFICE = "application/vnd.openxmlformats-officedocument"
for _extension, _type in {
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".m4a": "audio/mp4",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
}.items():
    _TYPES.add_type(_type, _extension)


def describe(name: str, stated_type: str) -> dict[str, str]:
    """The `filename`, `extension`, `mime_type` and `type` of a file. Either argument may be empty."""
    name = "".join(filter(str.isprintable, name.replace("\\", "/").rpartition("/")[2]))[-255:] or "file"
    stated_type = stated_type.partition(";")[0].strip().lower()
    if not re.fullmatch(r"[a-z0-9.+-]+/[a-z0-9.+-]+", stated_type):
        stated_type = UNKNOWN
    extension = PurePosixPath(name).suffix.lower()
    if stated_type != UNKNOWN and not extension[1:].isalnum():
        extension = _TYPES.guess_extension(stated_type) or ""
        name += extension
    mime_type = _TYPES.types_map[True].get(extension, UNKNOWN) if stated_type == UNKNOWN else stated_type
    kind = mime_type.partition("/")[0]
    if kind not in ("image", "audio", "video"):
        kind = "document" if kind == "text" or extension[1:] in _DOCUMENTS.split() else "custom"
    return {"filename": name, "extension": extension, "mime_type": mime_type, "type": kind}
