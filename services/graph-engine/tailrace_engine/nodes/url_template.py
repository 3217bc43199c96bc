"""A URL with references. What is inserted stays in the part of the URL that it lands in."""

from __future__ import annotations

import re
from urllib.parse import quote

from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, as_text, require

_ENDS_IN_HOST = re.compile(r"[^/?#]*(//[^/?#]*)?")


class UrlTemplate(Template):
    def escaped(self, scope: Scope) -> str:
        url = ""
        for part, following in zip(self.parts, (*self.parts, "")[1:], strict=True):
            if isinstance(part, str):
                url += part
            else:
                url += _escape(as_text(require(scope, part)), url, following if isinstance(following, str) else "")
        return url


def with_query(url: str, query: str) -> str:
    url = url.partition("#")[0]
    if not query or url.endswith(("?", "&")):
        return url + query
    return f"{url}{'&' if '?' in url else '?'}{query}"


def _escape(text: str, before: str, after: str) -> str:
    if not before:
        return text.strip()  # It is the URL, or its base.
    if "?" in before or "#" in before:
        return quote(text, safe="")
    if _ENDS_IN_HOST.fullmatch(before):
        if after[:1] not in "/?#":
            return quote(text, safe="")
        if text[:1] not in "/" and before[-1] not in "/.:@-":
            raise NodeError("InvalidURLError", "A variable right after the URL's host must start with a slash.")
    if ".." in text.split("/"):
        raise NodeError("InvalidURLError", "A variable in the URL's path may not climb out of it with '..'.")
    return quote(text, safe="/:@,=")
