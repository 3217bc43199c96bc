"""What a URL gave, in the form of Dify's web scraper."""

from __future__ import annotations

from tailrace_tools.documents.formats import reader_of
from tailrace_tools.documents.messages import Job
from tailrace_tools.documents.plain import decoded


def read_page(job: Job) -> str:
    reader = reader_of(job)
    if job.mime_type in ("text/html", "application/xhtml+xml") or not (job.mime_type or reader):
        return _article(decoded(job.content, job.charset, is_html=True))
    return reader(job.content) if reader else f"Unsupported content-type [{job.mime_type}] of URL."


def _article(html: str) -> str:
    import trafilatura  # Slow to import, and no document needs it.

    article = trafilatura.bare_extraction(
        f"<html>{html}",  # It refuses a fragment.
        favor_recall=True,
        with_metadata=True,
        date_extraction_params={"extensive_search": False},
    )
    if not isinstance(article, trafilatura.settings.Document):
        return ""
    text = "\n".join(filter(None, [article.text, article.comments]))
    return f"\nTITLE: {article.title or ''}\nAUTHOR: {article.author or ''}\nTEXT:\n\n{text}\n"
