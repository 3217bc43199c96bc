"""A file names things of its author's workspace, and leaves out secrets. Bindings say what those mean here.

They are part of a version, so that a run is replayed with the secrets that it ran with.
"""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from tailrace_dsl.document import text_of
from tailrace_settings.schema import AppSettings, FromEnvironment

Kind = Literal["tool", "dataset", "secret", "asset"]
# By kind, and then by the name in the file.
Bound = dict[str, dict[str, str]]
# Not for the operator to bind: the secrets that earlier files of the app held. One serves where a file leaves it out.
KEPT = "kept"


class Bindings(Struct, frozen=True, omit_defaults=True):
    given: Bound = {}
    configured: Bound = {}
    """By tailrace.toml, which wins."""

    def with_given(self, kind: str, name: str, value: str) -> Bindings:
        of_kind = {key: bound for key, bound in (self.given.get(kind, {}) | {name: value}).items() if bound}
        return Bindings(self.given | {kind: of_kind}, self.configured)


class Binder:
    """Serves one compilation, and notes what the file has asked for."""

    def __init__(self, bindings: Bindings) -> None:
        self.bindings = bindings
        self.asked: dict[str, set[str]] = defaultdict(set)

    def get(self, kind: Kind, name: str) -> str | None:
        self.asked[kind].add(name)
        return self.bindings.configured.get(kind, {}).get(name) or self.bindings.given.get(kind, {}).get(name)

    def kept(self, name: str) -> str:
        return self.bindings.given.get(KEPT, {}).get(name, "")

    def local(self, kind: Kind, name: str) -> str:
        """A name that is not bound stands for what has the same name here."""
        return self.get(kind, name) or name

    def in_file(self, kind: str, local_name: str) -> str:
        bound = self.bindings.given.get(kind, {}) | self.bindings.configured.get(kind, {})
        return next((name for name, value in bound.items() if value == local_name), local_name)


def configured_by(settings: AppSettings | None) -> Bound:
    """A variable or a file that is missing leaves its need unmet."""
    if settings is None:
        return {}
    secrets = {
        name: os.environ.get(secret.env, "").strip()
        if isinstance(secret, FromEnvironment)
        else secret.get_secret_value()
        for name, secret in settings.secrets.items()
    }
    assets = {}
    for name, path in settings.assets.items():
        with suppress(OSError, UnicodeError):
            assets[name] = text_of(path.read_bytes()).replace("\r\n", "\n")
    bound = {"tool": settings.tools, "dataset": settings.datasets, "secret": secrets, "asset": assets}
    return {kind: names for kind, names in bound.items() if names}
