"""/console: the built console, or a page that says how to get it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

BUILT = Path(__file__).with_name("static")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_NOT_BUILT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>Tailrace</title>
<h1>The console is not built</h1>
<p>Tailrace is running, and its APIs and commands work. Its console is built with Node.js 20.19 or later.
<p>Install Node.js. Then, in a checkout of Tailrace, do one of these and reload this page:
<ul>
<li><code>make console</code>, if Tailrace runs from that checkout.
<li><code>pip install --force-reinstall .</code>, if it was installed.
</ul>
"""


def console_pages(folder: Path = BUILT) -> list[Route]:
    async def home(request: Request) -> Response:
        return RedirectResponse("/console/")

    def asset(request: Request) -> Response:
        if (path := folder / "assets" / request.path_params["name"]) not in folder.glob("assets/*"):
            raise HTTPException(404)
        # Its name holds a digest of its content.
        return FileResponse(path, headers=_HEADERS | {"Cache-Control": "max-age=31536000, immutable"})

    def page(request: Request) -> Response:
        index = folder / "index.html"
        return FileResponse(index, headers=_HEADERS) if index.exists() else HTMLResponse(_NOT_BUILT, 404, _HEADERS)

    endpoints: dict[str, Callable[[Request], Any]] = {
        "/": home,
        "/console": home,
        "/console/assets/{name}": asset,
        "/console/{page:path}": page,
    }
    return [Route(path, endpoint, include_in_schema=False) for path, endpoint in endpoints.items()]
