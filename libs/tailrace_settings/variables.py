"""The `TAILRACE_*` variables, among which are some that are no settings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from tailrace_settings.schema import Section, Settings

_PREFIX = "TAILRACE_"
# Commands, clients and examples read these themselves.
_NO_SETTINGS = ("CONFIG", "URL", "API_KEY", "WATCH", "GRPC", "TEST_APPS")
# Kubernetes sets these for each Service whose name starts with "tailrace".
_SERVICE_LINK = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_|_PORT=tcp://", re.IGNORECASE)


def is_service_link(name: str, value: str | None) -> bool:
    return bool(_SERVICE_LINK.search(f"{name}={value}"))


def misspellings(environment: Mapping[str, str], settings: Settings) -> Iterator[str]:
    """A name that is like no setting's is taken for the user's own, as is one that the settings refer to."""
    known = [*_NO_SETTINGS, *map(str.upper, _names())]
    for variable, value in environment.items():
        name, nested, _ = variable.upper().removeprefix(_PREFIX).partition("__")
        if not variable.upper().startswith(_PREFIX) or name in known or is_service_link(variable, value):
            continue
        meant = get_close_matches(name, known, n=1, cutoff=0.75)
        if value and (meant or nested) and f"'{variable}'" not in repr(settings):
            yield f"{variable} is not a setting." + "".join(f" Did you mean {_PREFIX}{one}?" for one in meant)


def _names() -> Iterator[str]:
    for name, field in Settings.model_fields.items():
        yield name
        if isinstance(field.default, Section):
            yield from (f"{name}__{inner}" for inner in type(field.default).model_fields)
