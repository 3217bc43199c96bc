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


def reader_of(job: Job) -> Callable[[bytes], str] | None:
    """The extension decides, and failing that the media type: a download may be called report.php."""
    reader = _READERS.get(job.extension) or _READERS.get(describe("", job.mime_type)["extension"])
    return reader or (plain.read_text if job.mime_type.startswith("text/") else None)


def extract(job: Job) -> str:
    if not (reader := reader_of(job)):
        raise Unreadable(f"its type is not supported. These are: {' '.join(sorted(_READERS))}")
    return reader(job.content)
