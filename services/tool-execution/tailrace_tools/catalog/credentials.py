"""How the operator's config lets a source in at its server."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct

from tailrace_tools.catalog.tool import Result
from tailrace_tools.errors import ToolError

# Masking a shorter value would garble the text around it.
_SHORTEST_SECRET = 6
# A result is held to more, as it is data: only what cannot be an ordinary word is masked there.
_SHORTEST_KEY = 16
_NAME_OF_KEY = re.compile(r"(key|token|secret|password|authorization|cookie)s?$", re.IGNORECASE)


class Variable(Struct, forbid_unknown_fields=True):
    env: str


Secret = str | Variable


class Credentials(NamedTuple):
    headers: Mapping[str, str]
    query: Mapping[str, str]

    @property
    def keys(self) -> list[str]:
        return keys_among([*self.headers.items(), *self.query.items()])

    def signed(self, url: str) -> str:
        query = urlencode(self.query, quote_via=quote)
        return f"{url}{'&' if '?' in url else '?'}{query}" if query else url

    def masked(self, text: str) -> str:
        """Servers quote the key that they refuse."""
        values = *self.headers.values(), *self.query.values()
        return masked(text, [word for value in values for word in value.split()[-1:]])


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


def keys_among(settings: Iterable[tuple[str, str]]) -> list[str]:
    """The values whose names say that they are secret, without a scheme such as `Bearer`."""
    return [word for name, value in settings if _NAME_OF_KEY.search(name) for word in value.split()[-1:]]


def masked(text: str, secrets: Iterable[str], shortest: int = _SHORTEST_SECRET) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= shortest:
            text = text.replace(secret, "******").replace(quote(secret, safe=""), "******")
    return text


def masked_result(result: Result, keys: Iterable[str]) -> Result:
    """Tools give errors as text, and APIs the link to the next page, each with the key that was sent."""
    if not (keys := [key for key in keys if len(key) >= _SHORTEST_KEY and not key.isdigit()]):
        return result
    shown = msgspec.json.encode([result.text, result.json, result.variables]).decode()
    if (hidden := masked(shown, keys)) == shown:
        return result
    text, objects, variables = msgspec.json.decode(hidden)
    return Result(text, objects, result.files, variables)


def _text(secret: Secret) -> str:
    if isinstance(secret, str):
        return secret.strip()
    if secret.env not in os.environ:
        raise ToolError("InvalidSource", f"Set {secret.env}, which the config of this source of tools names.")
    return os.environ[secret.env].strip()
