"""A version's file without its secrets, for an export or a diff, and how a later version gets them back."""

from __future__ import annotations

import difflib
import json
from typing import NamedTuple

from tailrace_dsl import App, load_app
from tailrace_dsl.document import text_of
from tailrace_dsl.placeholders import names_in
from tailrace_dsl.redaction import redacted
from tailrace_dsl.writing import write_document
from tailrace_engine.bindings import KEPT, Binder, Bindings, Bound
from tailrace_engine.store.apps import Stored


class Difference(NamedTuple):
    text: str
    secrets: list[str]
    """The names of those with a new value."""


def export(version: Stored, current: Stored) -> str:
    """A file that holds no secret is given as it was written. Any other loses its comments, which might hold one."""
    value, text = load_app(version.source).document.value, text_of(version.source)
    # What is a secret now may have been plain then.
    known = [*_known(version.bindings), *_known(current.bindings), _written_in(current.source)]
    clean = redacted(value, known)
    is_harmless = clean.value == value and redacted(text, known).value == text
    return text if is_harmless else write_document(clean.value)


def handed_on(source: bytes, given: Bound) -> Bound:
    """The bindings for the version after this one, which may be an export of it, or of any before it."""
    kept = given.get(KEPT, {}) | _written_in(source)
    return given | {KEPT: kept} if kept else given


def credentials_for(app: App, binder: Binder) -> dict[str, str]:
    """What each placeholder of a file stands for. One that nothing fills is empty."""
    own = {one.name: one.value for one in app.environment_variables if one.value_type == "secret"}
    return {
        name: binder.get("secret", name) or own.get(name) or binder.kept(name) for name in names_in(app.document.value)
    }


def difference(old_source: bytes, bindings: Bindings, new_source: bytes) -> Difference | None:
    """None if they differ only in comments, quoting, line endings, or secrets that the new one leaves out."""
    if old_source == new_source:
        return None
    values = [load_app(source).document.value for source in (old_source, new_source)]
    old, new = map(redacted, values)
    had = bindings.given.get(KEPT, {}) | old.secrets
    secrets = sorted(name for name, secret in new.secrets.items() if secret != had.get(name))
    if not secrets and json.dumps(old.value) == json.dumps(new.value):  # To Python, 1 is True and keys have no order.
        return None
    known = [*_known(bindings), old.secrets, new.secrets]
    before, after = (write_document(redacted(value, known).value).splitlines(keepends=True) for value in values)
    return Difference("".join(list(difflib.unified_diff(before, after))[2:]), secrets)


def _written_in(source: bytes) -> dict[str, str]:
    return redacted(load_app(source).document.value).secrets


def _known(bindings: Bindings) -> list[dict[str, str]]:
    return [bindings.given.get(KEPT, {}), bindings.given.get("secret", {}), bindings.configured.get("secret", {})]
