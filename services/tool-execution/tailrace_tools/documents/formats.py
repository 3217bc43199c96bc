"""Which reader a file gets."""

from __future__ import annotations

from collections.abc import Callable

from tailrace_files.kinds import describe
from tailrace_tools.documents import office, pdf, plain
from tailrace_tools.documents.messages import Job
from tailrace_tools.documents.unreadable import Unreadable

_TEXT = ".txt .md .markdown .mdx .html .htm .xml .yaml .yml .jsonl .log .properties .vtt .srt"
_READERS: dict[str, Callable[[bytes], str]] = {
    **dict.fromkeys(_TEXT.split(), plain.read_text),
    **dict.fromkeys([".csv", ".tsv"], plain.read_csv),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], office.read_workbook),
    ".json": plain.read_json,
    ".pdf": pdf.read_pdf,
    ".docx": office.read_docx,
    ".pptx": office.read_pptx,
}


def extract(job: Job) -> str:
    """The extension decides, and failing that the media type: a download may be called report.php."""
    reader = _READERS.get(job.extension) or _READERS.get(describe("", job.mime_type)["extension"])
    if not reader and not job.mime_type.startswith("text/"):
        raise Unreadable(f"its type is not supported. These are: {' '.join(sorted(_READERS))}")
    return (reader or plain.read_text)(job.content)
