"""Word, Excel and PowerPoint."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import docx
import pptx
from docx.oxml.ns import qn
from pptx.shapes.group import GroupShape
from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from tailrace_tools.documents.tables import as_markdown, check_size
from tailrace_tools.documents.unreadable import ENCRYPTED, Unreadable

_MOST_UNPACKED_BYTES = 512 * 1024 * 1024
# An encrypted file is no zip archive, but an older container with a stream of this name.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_PARAGRAPH, _TABLE, _ROW, _CELL, _RUN, _TEXT_BOX = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:r", "w:txbxContent"))
# Text that is in the file twice, or that a tracked change removes.
_UNSEEN = ("{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback", qn("w:moveFrom"), qn("w:del"))


def read_docx(content: bytes) -> str:
    return "\n".join(filter(str.strip, _blocks(docx.Document(_checked(content)).element.body))).strip("\n")


def read_pptx(content: bytes) -> str:
    slides = []
    for slide in pptx.Presentation(_checked(content)).slides:
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        texts = [*_shape_texts(slide.shapes), notes.text if notes else ""]
        slides.append("\n".join(filter(str.strip, texts)).strip("\n").replace("\v", "\n"))
    return "\n\n".join(filter(None, slides))


def read_workbook(content: bytes) -> str:
    try:
        workbook = CalamineWorkbook.from_filelike(_checked(content))
    except PasswordError:
        raise Unreadable(ENCRYPTED) from None
    tables = {}
    for name in workbook.sheet_names:
        try:
            sheet = workbook.get_sheet_by_name(name)
        except CalamineError as error:
            raise Unreadable(f"the sheet {name} is damaged or too large ({error}).") from None
        check_size(sheet.height, sheet.width)
        if table := as_markdown(map(_cell_text, row) for row in sheet.to_python()):
            tables[name] = table
    return "\n\n".join(f"## {name}\n\n{table}" if len(tables) > 1 else table for name, table in tables.items())


def _checked(content: bytes) -> io.BytesIO:
    stream = io.BytesIO(content)
    if zipfile.is_zipfile(stream):
        if sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) > _MOST_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than {_MOST_UNPACKED_BYTES:,} bytes.")
    elif _ENCRYPTED_STREAM in content:
        raise Unreadable(ENCRYPTED)
    stream.seek(0)
    return stream


def _blocks(parent: Any) -> Iterator[str]:
    """python-docx's own walk passes over content controls, text boxes and tracked insertions."""
    for block in _nearest(parent, _PARAGRAPH, _TABLE):
        if block.tag == _TABLE:
            yield f"\n{as_markdown(map(_row_texts, _nearest(block, _ROW)))}\n"
        else:
            yield "".join(run.text for run in _nearest(block, _RUN))
            for box in _nearest(block, _TEXT_BOX):
                yield from _blocks(box)


def _row_texts(row: Any) -> Iterator[str]:
    yield from [""] * row.grid_before
    for cell in _nearest(row, _CELL):
        yield " ".join(_blocks(cell))
        yield from [""] * (cell.grid_span - 1)


def _nearest(parent: Any, *tags: str) -> Iterator[Any]:
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _nearest(child, *tags)


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shape_texts(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield f"\n{as_markdown((cell.text for cell in row.cells) for row in shape.table.rows)}\n"


def _cell_text(value: object) -> str:
    """A spreadsheet shows 15 digits, and keeps whole numbers as floats."""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e20 else f"{value:.15g}"
    return str(value)
