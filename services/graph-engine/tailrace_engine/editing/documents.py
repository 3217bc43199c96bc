"""An app's file as an editor gets it, without its secrets, and as it is stored again, with them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from tailrace_dsl.loading import read_document
from tailrace_dsl.placeholders import filled, names_in
from tailrace_dsl.redaction import redacted
from tailrace_dsl.writing import write_document

Data = dict[str, Any]


class _Opened(NamedTuple):
    document: Data
    declared: Data
    """The values of its secret variables, by the text that stands for each. That survives a new name or place."""
    written_out: dict[str, str]
    """What an export would take out elsewhere, by the name of its placeholder."""
    text: str


def opened(source: bytes) -> Data:
    return copy.deepcopy(_open(source).document)


def saved(document: Data, base: bytes) -> bytes:
    """`base` is the file that was opened, or empty. A document that has not changed gives that very file."""
    if not base:
        return write_document(document).encode()
    original, declared, written_out, text = _open(base)
    if msgspec.json.encode(document) == msgspec.json.encode(original):
        return base
    document = filled(document, written_out.get)
    for row, field in _secret_fields(document):
        row[field] = declared.get(str(row[field]), row[field])
    return write_document(document, text).encode()


def rows_at(value: Any, *keys: str) -> list[Data]:
    """The mappings in the list that the keys lead to, in a document in any state of repair."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []


def secret_variables(document: Data) -> list[Data]:
    return [row for row in rows_at(document, "workflow", "environment_variables") if row.get("value_type") == "secret"]


@functools.lru_cache(8)  # An editor has its document checked after every edit.
def _open(source: bytes) -> _Opened:
    file = read_document(source)
    value, declared = file.value, Data()
    document, secrets = redacted(value)
    for (row, field), (blanked, _) in zip(_secret_fields(value), _secret_fields(document), strict=True):
        if row[field] not in (None, ""):
            blanked[field] = f"[hidden secret {len(declared) + 1}]"
            declared[blanked[field]] = row[field]
    added = set(names_in(document)) - set(names_in(value))  # The file's own placeholders stay as they are.
    return _Opened(document, declared, {name: secrets[name] for name in added}, file.text)


def _secret_fields(document: Data) -> Iterator[tuple[Data, str]]:
    rows, packages = secret_variables(document), document.get("agent_packages")
    for package in packages.values() if isinstance(packages, dict) else ():
        rows += rows_at(package, "soul", "env", "secret_refs")
    return ((row, field) for row in rows for field in ("value", "default") if field in row)
