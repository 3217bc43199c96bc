"""PDF."""

from __future__ import annotations

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD

from tailrace_tools.documents.unreadable import ENCRYPTED, Unreadable


def read_pdf(content: bytes) -> str:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code == FPDF_ERR_PASSWORD:
            raise Unreadable(ENCRYPTED) from None
        raise
    pages = []
    for page in document:
        pages.append(page.get_textpage().get_text_range())
        page.close()
    # PDFium marks the hyphen of a word that it has joined across two lines.
    return "\n\n".join(filter(None, pages)).replace("\r\n", "\n").replace("\ufffe", "-")
