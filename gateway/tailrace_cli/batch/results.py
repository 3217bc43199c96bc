"""Writes a batch's results beside its rows."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable
from typing import IO, Any

from tailrace_cli.batch.tables import Row

Results = Callable[[], Iterable[tuple[Row, dict[str, Any]]]]

_FORMULA = re.compile(r"[\s\x00-\x1f]*[-=+@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


def write_json_lines(results: Results, file: IO[str]) -> None:
    for number, (row, result) in enumerate(results(), 1):
        print(json.dumps({"row": number, "inputs": row, **result}, ensure_ascii=False), file=file)


def write_csv(results: Results, file: IO[str], delimiter: str) -> None:
    """Reads the results twice, since any row may bring another output."""
    inputs: dict[str, object] = {}
    outputs: dict[str, object] = {}
    for row, result in results():
        inputs |= row
        outputs |= result["outputs"]
    # Unquoted, a cell would be split by a spreadsheet that takes several delimiters, and its rest could be a formula.
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerow(map(as_cell, _distinct([*inputs, *outputs, "status", "error"])))
    for row, result in results():
        cells = [*map(row.get, inputs), *map(result["outputs"].get, outputs), result["status"], result["error"]]
        writer.writerow(as_cell(cell, "," if delimiter == ";" else ".") for cell in cells)


def as_cell(value: Any, decimal_mark: str = ".") -> str:
    if isinstance(value, float):
        return str(value).replace(".", decimal_mark)
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _distinct(names: list[str]) -> list[str]:
    distinct: dict[str, None] = {}
    for name in names:
        while name in distinct:
            name = f"result_{name}"
        distinct[name] = None
    return list(distinct)
