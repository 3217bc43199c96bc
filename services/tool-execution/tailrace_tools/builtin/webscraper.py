"""webscraper: the readable text of a page."""

from __future__ import annotations

import functools
from pathlib import PurePosixPath

from tailrace.tools.v1 import http_pb2 as pb
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool
from tailrace_tools.documents.messages import Job
from tailrace_tools.documents.pool import Pool
from tailrace_tools.errors import ToolError
from tailrace_tools.http.servicer import HttpServicer

_BROWSER = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/100.0.1000.0 Safari/537.36"
)
_PARAMETERS = [
    Parameter("url", {"type": "string", "description": "Starts with http:// or https://."}, required=True),
    Parameter(
        "user_agent", {"type": "string", "description": "The browser to be.", "default": _BROWSER}, for_model=False
    ),
    # Dify, too, gives a page whole unless it would crowd the model's context.
    Parameter(
        "generate_summary",
        {"type": "boolean", "description": "Has no effect: the whole text is given.", "default": False},
        for_model=False,
    ),
]


def tools(http: HttpServicer, readers: Pool) -> list[Tool]:
    description = "Fetches a web page, or a document such as a PDF, and gives its text."
    return [Tool("webscraper", description, _PARAMETERS, functools.partial(_scrape, http, readers))]


async def _scrape(http: HttpServicer, readers: Pool, call: Call) -> Result:
    headers = [pb.Header(name="User-Agent", value=call.arguments["user_agent"].strip())]
    page = await http.client().download(pb.SendRequest(method="GET", url=call.arguments["url"], headers=headers))
    if page.status >= 300:  # As in Dify, one dead link does not end a run that reads many.
        return Result(f"URL returned status code {page.status}.")
    job = Job(PurePosixPath(page.name).suffix.lower(), page.mime_type, page.content, page.charset, from_web=True)
    async with readers.room:
        result = await readers.run(job)
    if result.problem:
        raise ToolError("TextExtractionError", f"Cannot read the page: {result.problem}")
    return Result(result.text)
