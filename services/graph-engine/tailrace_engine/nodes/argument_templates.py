"""Text with references, as a tool's argument. What is inserted is escaped, where the kind of text is known."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template
from tailrace_engine.nodes.json_template import JsonTemplate
from tailrace_engine.nodes.url_template import UrlTemplate

ESCAPED = ("json-template", "url-template", "servers-template")


class _ServersTemplate(JsonTemplate):
    """MCP servers: JSON in which each `url` is a URL."""

    def _fill(self, node: Any, scope: Scope) -> Any:
        filled = super()._fill(node, scope)
        if isinstance(node, dict) and isinstance(url := node.get("url"), str):
            filled["url"] = UrlTemplate(self._parts(url)).escaped(scope)
        return filled


def renderer(kind: str, text: str) -> Callable[[Scope], str]:
    if kind not in ESCAPED:
        return Template(text).render
    if kind == "url-template":
        return UrlTemplate(text).escaped
    template = JsonTemplate(text) if kind == "json-template" else _ServersTemplate(text)
    return lambda scope: template.encoded(scope).decode()
