"""One request on the way to a reply, and the one that a redirect asks for."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from multidict import CIMultiDict
from yarl import URL

from tailrace_tools.errors import ToolError

REDIRECTS = (301, 302, 303, 307, 308)
_LEGAL = "%/?:@!$&'()*+,;=[]"
# Any other header could be a credential.
_FOR_ANY_ORIGIN = ("accept", "accept-language", "content-type", "idempotency-key", "range", "user-agent")


class Hop(NamedTuple):
    method: str
    url: URL
    headers: CIMultiDict[str]
    body: bytes | None
    trusted: bool = False
    """The operator named this origin, so the egress policy does not apply."""

    def redirected(self, status: int, location: str) -> Hop:
        url = parse_url(location, base=str(self.url))
        method, headers, body = self.method, self.headers.copy(), self.body
        if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
            method, body = "GET", None
            headers.popall("Content-Type", None)
        if not (stays := _may_share_credentials(self.url, url)):
            headers = CIMultiDict((name, value) for name, value in headers.items() if name.lower() in _FOR_ANY_ORIGIN)
        return Hop(method, url, headers, body, self.trusted and stays)


def parse_url(text: str, base: str = "") -> URL:
    """Escapes only what cannot be sent: a signed URL must keep its spelling."""
    try:
        text = urljoin(base, text.strip())
        url, parts = URL(text), urlsplit(text)
        if url.scheme in ("http", "https") and url.host:
            path, query = (quote(part, _LEGAL, errors="surrogateescape") for part in (parts.path, parts.query))
            return URL.build(
                scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True
            )
    except ValueError:
        pass
    what = "The URL that the server redirected to" if base else "The URL"
    raise ToolError("InvalidURLError", f"{what} must be http:// or https://, and then a valid host.")


def _may_share_credentials(old: URL, new: URL) -> bool:
    if old.raw_host != new.raw_host:
        return False
    move = (old.scheme, old.port), (new.scheme, new.port)
    return move[0] == move[1] or move == (("http", 80), ("https", 443))
