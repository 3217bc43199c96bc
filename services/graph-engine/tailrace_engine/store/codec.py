"""The stored form of a run's entries: JSON, with each large value written once for the whole run."""

from __future__ import annotations

import hashlib
from collections import deque
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from tailrace.executions import Values
from tailrace_engine.core.entries import Attempted, Begun, Entry

LARGE_BYTES = 16 * 1024
_RECENT_VALUES = 4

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
        self._count = 0
        self._decoded: list[Any] = []
        # Nodes hand a value on unchanged, so it is mostly known by its identity, without being encoded again.
        self._recent: deque[tuple[Any, int]] = deque(maxlen=_RECENT_VALUES)

    def encode(self, entries: list[Entry]) -> bytes:
        encoded: list[Any] = []
        batch = _Batch(encoded)
        for value in self._decoded[self._count :]:  # Not on decoding, as most readers never write.
            self._numbers[_digest(_encode(value))] = self._count
            self._count += 1
        for entry in entries:
            is_large = (self._recent and self._repeats(entry)) or len(whole := _encode(entry)) >= LARGE_BYTES
            encoded.append(self._hollow(entry, batch) if is_large else Raw(whole))
        return _encode(batch)

    def decode(self, stored: bytes) -> list[Entry]:
        batch = _decode(stored)
        self._decoded += batch.large
        for index, field, name, number in batch.holes:
            entry = batch.entries[index]
            getattr(entry.outcome if isinstance(entry, Attempted) else entry, field)[name] = self._decoded[number]
        return batch.entries

    def _repeats(self, entry: Entry) -> bool:
        if type(entry) is not Attempted:
            return False
        values = [*entry.outcome.outputs.values(), *entry.outcome.inputs.values()]
        return any(value is known for known, _ in self._recent for value in values)

    def _hollow(self, entry: Entry, batch: _Batch) -> Entry:
        holder = entry.outcome if isinstance(entry, Attempted) else entry
        fields = {field: self._extract(getattr(holder, field), field, batch) for field in _FIELDS.get(type(entry), ())}
        hollow: Any = replace(holder, **fields)
        return replace(entry, outcome=hollow) if isinstance(entry, Attempted) else hollow

    def _extract(self, values: Values, field: str, batch: _Batch) -> Values:
        rest: Values = {}
        for name, value in values.items():
            number = next((number for known, number in self._recent if known is value), None)
            if number is None:
                if len(encoded := _encode(value)) < LARGE_BYTES:
                    rest[name] = Raw(encoded)
                    continue
                number = self._number(encoded, batch)
                self._recent.append((value, number))
            batch.holes.append((len(batch.entries), field, name, number))
            rest[name] = None
        return rest

    def _number(self, encoded: bytes, batch: _Batch) -> int:
        if (digest := _digest(encoded)) not in self._numbers:
            self._numbers[digest] = self._count
            self._count += 1
            batch.large.append(Raw(encoded))
        return self._numbers[digest]


def _digest(encoded: bytes) -> bytes:
    return hashlib.sha256(encoded).digest()
