"""The stored form of a run's entries: JSON, with each large value written once for the whole run."""

from __future__ import annotations

import hashlib
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from tailrace.executions import Values
from tailrace_engine.core.entries import Attempted, Begun, Entry

LARGE_BYTES = 16 * 1024

_encode = msgspec.json.Encoder().encode
_FIELDS = {Attempted: ("outputs", "inputs", "details"), Begun: ("inputs", "system", "conversation")}


class _Batch(Struct, omit_defaults=True):
    entries: list[Entry]
    large: list[Any] = []
    """Values first seen here. They are numbered from 0 through the run."""
    holes: list[tuple[int, str, str, int]] = []
    """Where a large value goes: the entry, its field, the name in that, and the value's number."""


_decode = msgspec.json.Decoder(_Batch).decode


class Codec:
    """One for each run. Batches must be decoded in order."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._decoded: list[Any] = []

    def encode(self, entries: list[Entry]) -> bytes:
        encoded: list[Any] = []
        batch = _Batch(encoded)
        for entry in entries:
            whole = _encode(entry)
            encoded.append(Raw(whole) if len(whole) < LARGE_BYTES else self._hollow(entry, batch))
        return _encode(batch)

    def decode(self, stored: bytes) -> list[Entry]:
        batch = _decode(stored)
        for value in batch.large:
            self._numbers[_digest(_encode(value))] = len(self._decoded)
            self._decoded.append(value)
        for index, field, name, number in batch.holes:
            entry = batch.entries[index]
            getattr(entry.outcome if isinstance(entry, Attempted) else entry, field)[name] = self._decoded[number]
        return batch.entries

    def _hollow(self, entry: Entry, batch: _Batch) -> Entry:
        holder = entry.outcome if isinstance(entry, Attempted) else entry
        fields = {field: self._extract(getattr(holder, field), field, batch) for field in _FIELDS.get(type(entry), ())}
        hollow: Any = replace(holder, **fields)
        return replace(entry, outcome=hollow) if isinstance(entry, Attempted) else hollow

    def _extract(self, values: Values, field: str, batch: _Batch) -> Values:
        rest: Values = {}
        for name, value in values.items():
            if len(encoded := _encode(value)) < LARGE_BYTES:
                rest[name] = Raw(encoded)
                continue
            if (digest := _digest(encoded)) not in self._numbers:
                self._numbers[digest] = len(self._numbers)
                batch.large.append(Raw(encoded))
            batch.holes.append((len(batch.entries), field, name, self._numbers[digest]))
            rest[name] = None
        return rest


def _digest(encoded: bytes) -> bytes:
    return hashlib.sha256(encoded).digest()
