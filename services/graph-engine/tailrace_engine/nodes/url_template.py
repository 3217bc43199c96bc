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
        texts = [part if isinstance(part, str) else as_text(require(scope, part)) for part in self.parts]
        url = ""
        for index, (part, text) in enumerate(zip(self.parts, texts, strict=True)):
            url += text if isinstance(part, str) else _escape(text, url, "".join(texts[index + 1 :]))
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
    follows_name = before[-1] not in "/.:@-"
    if _ENDS_IN_HOST.fullmatch(before) and not (follows_name and text.startswith("/")):
        if after and after[0] not in "/?#":
            return quote(text, safe="")  # It is a piece of the host.
        if text and follows_name:
            raise NodeError("InvalidURLError", "A variable right after the URL's host must start with a slash.")
    if ".." in text.split("/"):
        raise NodeError("InvalidURLError", "A variable in the URL's path may not climb out of it with '..'.")
    return quote(text, safe="/:@,=")
