"""How the operator's config lets a source in at its server."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

from msgspec import Struct

from tailrace_tools.errors import ToolError

# Masking a shorter value would garble the text around it.
_SHORTEST_SECRET = 6


class Variable(Struct, forbid_unknown_fields=True):
    env: str


Secret = str | Variable


class Credentials(NamedTuple):
    headers: Mapping[str, str]
    query: Mapping[str, str]

    def signed(self, url: str) -> str:
        query = urlencode(self.query, quote_via=quote)
        return f"{url}{'&' if '?' in url else '?'}{query}" if query else url

    def masked(self, text: str) -> str:
        """Servers quote the key that they refuse."""
        words = [word for value in (*self.headers.values(), *self.query.values()) for word in value.split()[-1:]]
        return masked(text, [*words, *(quote(word, safe="") for word in words)])


class Access(Struct, forbid_unknown_fields=True):
    headers: dict[str, Secret] = {}
    query: dict[str, Secret] = {}
    bearer: Secret = ""
    basic: Secret = ""
    """USER:PASSWORD"""

    def credentials(self) -> Credentials:
        headers = revealed(self.headers)
        if self.bearer:
            headers["Authorization"] = f"Bearer {_text(self.bearer)}"
        if self.basic:
            headers["Authorization"] = f"Basic {base64.b64encode(_text(self.basic).encode()).decode()}"
        return Credentials(headers, revealed(self.query))


def revealed(secrets: Mapping[str, Secret]) -> dict[str, str]:
    return {name: _text(secret) for name, secret in secrets.items()}


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "******")
    return text


def _text(secret: Secret) -> str:
    if isinstance(secret, str):
        return secret.strip()
    if secret.env not in os.environ:
        raise ToolError("InvalidSource", f"Set {secret.env}, which the config of this source of tools names.")
    return os.environ[secret.env].strip()
