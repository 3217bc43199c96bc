"""Takes the secrets out of a file: its secret variables, and what it has written out that looks like a credential."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tailrace_dsl.placeholders import PLACEHOLDER, SHORTEST_SOUGHT, names_in, placeholder, with_texts

_WORDS = (
    r"(?:api|access|secret|private|app|auth|subscription|hook)[-_ ]?key|token|secret|passw(?:or)?d|pwd"
    r"|authorization|cookie|credentials?|signature"
)
_CREDENTIAL = re.compile(rf"(?:{_WORDS})$", re.IGNORECASE)
# Among a request's or a tool's parameters, these say as much.
_PARAMETER = re.compile(rf"(?:{_WORDS}|(?<![a-z])(?:key|auth|sig|sign))$", re.IGNORECASE)
_TOOL_SETTINGS = ("tool_parameters", "tool_configurations", "settings", "parameters", "credentials")
_PAIR = re.compile(r"^(?P<name>[^:\n]*+):[ \t]*+(?P<value>[^\r\n]+)", re.MULTILINE)
_OPAQUE = r"(?=[a-z+/-]{0,15}\d)[a-z0-9+/_-]{16,}+=*+"
_IN_ANY_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\s/:@]*+:(?P<value>[^\s/@]++)@",
        rf"[?&](?P<name>[\w-]{{0,30}}(?:{_WORDS})|key|auth|sig|sign)=(?P<value>[\w.~%+/=-]++)",
        rf"""(?P<name>{_WORDS})["']?\s*+[:=]\s*+["'](?:bearer |basic )?(?P<value>[\w.~%+/=:!@#$*^&-]{{8,}}+)["']""",
        # With no quotes, or as a default, a value must not read as a word or as code.
        rf"""(?<!\[\[)(?P<name>{_WORDS})(?:: str|["'])?\s*+[:=,]\s*+["']?(?P<value>{_OPAQUE})(?![.(\[])""",
        r"/bot(?P<value>\d{6,}+:[\w-]{16,}+)",
        r"PRIVATE KEY-----\s++(?P<value>[\w+/=\s]{16,}+)-----END",
        r"\bbearer (?P<value>[\w.~+/=-]{16,}+)",
        r"\b(?P<value>(?:sk-|ghp_|github_pat_|xox[abp]-|AIza)[\w-]{20,}+|(?:app|dataset)-[a-z0-9]{24,}+)",
        r"(?:hooks\.slack\.com/services|/api/webhooks|/bot/v2/hook)/(?P<value>[\w/-]{16,}+)",
    )
]


class Redacted(NamedTuple):
    value: Any
    secrets: dict[str, str]
    """What was taken out, by name."""


def redacted(value: Any, known: Iterable[Mapping[str, str]] = ()) -> Redacted:
    """A secret variable is left blank, as Dify leaves it, and any other secret becomes a placeholder.

    Copies of them go too, wherever they are, and so do copies of the secrets that are known from elsewhere.
    """
    redactor = _Redactor(set(names_in(value)))
    value = redactor.walk(value, "", "")
    names = {
        secret: name
        for secrets in (*known, redactor.secrets)
        for name, secret in secrets.items()
        # People do give a secret its own name for a value.
        if len(secret) >= SHORTEST_SOUGHT and secret not in name and PLACEHOLDER.fullmatch(placeholder(name))
    }
    if names:
        copies = re.compile("|".join([PLACEHOLDER.pattern, *map(re.escape, sorted(names, key=len, reverse=True))]))
        value = with_texts(value, lambda text: copies.sub(lambda one: placeholder(one[1] or names[one[0]]), text))
    return Redacted(value, redactor.secrets)


class _Redactor:
    """A secret is named after its place, so that it has the same name in the next version."""

    def __init__(self, taken: set[str]) -> None:
        self.secrets: dict[str, str] = {}
        self._taken = taken
        self._names: dict[tuple[str, str], str] = {}
        self._tried: Counter[str] = Counter()

    def walk(self, value: Any, key: str, scope: str, credential: str = "") -> Any:
        """`credential` is the name by which the value is known to be one."""
        if isinstance(value, list):
            return [self.walk(item, key, scope) for item in value]
        if isinstance(value, dict):
            return self._mapping(value, key, scope, credential)
        if not isinstance(value, str):
            return value
        if credential:
            value = self._hidden(value, scope, credential)
        for pattern in [_PAIR, *_IN_ANY_TEXT] if key in ("headers", "params") else _IN_ANY_TEXT:
            value = pattern.sub(lambda found: self._in_text(found, scope), value)
        return value

    def _mapping(self, mapping: dict[str, Any], key: str, scope: str, credential: str) -> dict[str, Any]:
        name = next((str(mapping[one]) for one in ("name", "key", "env_name", "variable") if one in mapping), "")
        is_secret = mapping.get("value_type") == "secret"
        if key == "secret_refs" or (key == "environment_variables" and is_secret):
            return self._blanked(mapping, name)
        if is_secret or (_PARAMETER if "key" in mapping else _CREDENTIAL).search(name):
            credential = name
        if key == "nodes" or "tool_name" in mapping:
            scope = f"{scope}_{mapping.get('tool_name') or mapping.get('id')}"
        declared = _declared_secret(mapping)

        def walk(inner: str, item: Any) -> Any:
            if inner in _TOOL_SETTINGS and isinstance(item, dict):
                return {
                    one: self.walk(setting, one, scope, one if one in declared or _PARAMETER.search(one) else "")
                    for one, setting in item.items()
                }
            named = inner if _CREDENTIAL.search(inner) else credential if inner in ("value", "default") else ""
            return self.walk(item, inner, scope, named)

        return {inner: walk(inner, item) for inner, item in mapping.items()}

    def _blanked(self, variable: dict[str, Any], name: str) -> dict[str, Any]:
        fields = [field for field in ("default", "value") if variable.get(field) not in (None, "")]
        for field in fields:
            self.secrets[name] = variable[field] if isinstance(variable[field], str) else json.dumps(variable[field])
        return variable | dict.fromkeys(fields, "")

    def _in_text(self, found: re.Match[str], scope: str) -> str:
        name = (found.groupdict().get("name") or "key").strip()
        if found.re is _PAIR and not _PARAMETER.search(name):
            return found[0]
        start, end = found.span("value")
        text = found.string
        return text[found.start() : start] + self._hidden(found["value"], scope, name) + text[end : found.end()]

    def _hidden(self, secret: str, scope: str, name: str) -> str:
        if not secret.strip() or "{{" in secret or secret.startswith("{") or PLACEHOLDER.search(secret):
            return secret  # It only says where the credential comes from.
        first = re.sub(r"[^\w-]+", "_", f"{scope}_{name}").strip("_")
        while (first, secret) not in self._names:
            self._tried[first] += 1
            name = f"{first}_{self._tried[first]}" if self._tried[first] > 1 else first
            if name not in self._taken:
                self._names[first, self.secrets.setdefault(name, secret)] = name
        return placeholder(self._names[first, secret])


def _declared_secret(tool: dict[str, Any]) -> set[str]:
    """The editor saves a tool's own description of its parameters beside their values."""
    schemas = tool.get("paramSchemas") or tool.get("schemas")
    described = [one for one in schemas if isinstance(one, dict)] if isinstance(schemas, list) else []
    return {str(one.get("name")) for one in described if one.get("type") == "secret-input"}
