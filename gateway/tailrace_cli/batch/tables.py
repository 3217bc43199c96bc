"""The rows of a batch, from CSV as spreadsheets save it, or from JSON Lines."""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from tailrace_cli.errors import CommandError

Row = dict[str, Any]

# In a table of one column, a comma or a semicolon is part of the text. The first of these never occurs.
_DELIMITERS = "\x1f,;\t|"
_MOST_ABOVE_HEADER = 30
_SAMPLE_LINES = 2000


class Table:
    """Reads a row at a time. A column has the name of the input that it spells, whatever its case."""

    def __init__(self, path: Path, inputs: Collection[str], encoding: str | None) -> None:
        self.is_csv = not is_json_lines(path)
        self.delimiter = ","
        self._path = path
        self._inputs = inputs
        self._spelled = {_plain(name): name for name in inputs}
        self._encoding = encoding

    def rows(self) -> Iterator[Row]:
        if self._path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise CommandError(f"{self._path} is a workbook. Save its sheet as CSV.")
        if self._path.is_fifo():
            raise CommandError(f"{self._path} is a pipe, and a batch needs a file that it can find again.")
        try:
            encoding = self._encoding or (_encoding_of(self._path) if self.is_csv else "utf-8")
            with self._path.open(encoding=encoding) as file:
                yield from self._csv_rows(file) if self.is_csv else self._json_rows(file)
        except OSError as error:
            raise CommandError(f"{self._path}: {error.strerror or error}") from None
        except (UnicodeError, LookupError):
            raise CommandError(f"{self._path} is not {encoding} text. Save it as UTF-8, or give --encoding.") from None

    def _json_rows(self, file: IO[str]) -> Iterator[Row]:
        for number, line in enumerate(_lines(file), 1):
            with suppress(ValueError, RecursionError):
                row = json.loads(line)
                json.dumps(row, ensure_ascii=False, allow_nan=False).encode()
                if isinstance(row, dict):
                    yield row
                    continue
            if line.strip():
                raise CommandError(f"{self._path}:{number}: Each line must be one JSON object.")

    def _csv_rows(self, file: IO[str]) -> Iterator[Row]:
        csv.field_size_limit(sys.maxsize)
        above, delimiter = self._header_in(list(islice(_lines(file), _MOST_ABOVE_HEADER)))
        self.delimiter = delimiter if delimiter in ";\t" else ","
        file.seek(0)
        records = self._records(islice(_lines(file), above, None), delimiter, above)
        _, header = next(records)
        names = [self._name(cell) for cell in header]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise CommandError(f"{self._path}:{above + 1}: Two columns are called {twice[0]}.")
        for number, cells in records:
            if any(cell.strip() for cell in cells[len(names) :]):
                message = f"The row has more cells than the header. Put quotes around text that holds {delimiter!r}."
                raise CommandError(f"{self._path}:{number}: {message}")
            if any(map(str.strip, cells)) and cells != header:  # Files that were joined repeat their header.
                cells += [""] * (len(names) - len(cells))
                numbered = enumerate(zip(names, cells, strict=False), 1)
                yield {name or f"column {at}": cell for at, (name, cell) in numbered if name or cell}

    def _records(self, lines: Iterable[str], delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
        """Each with the number of its first line."""
        ended = False

        def watched() -> Iterator[str]:
            nonlocal ended
            yield from lines
            ended = True

        reader, number = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True), above + 1
        for cells in reader:
            if ended:  # The reader looks past the last line only from inside quotes.
                raise CommandError(f"{self._path}:{number}: A quote in this row is never closed.")
            yield number, cells
            number = above + reader.line_num + 1

    def _header_in(self, top: list[str]) -> tuple[int, str]:
        """The header is the line, and the delimiter the one, that name the most inputs. A title may be above it."""

        def merit(candidate: tuple[int, str]) -> tuple[int, bool, int]:
            cells = next(csv.reader(top[candidate[0] :], delimiter=candidate[1], skipinitialspace=True))
            return len({self._name(cell) for cell in cells} & {*self._inputs}), len(cells) > 1, -candidate[0]

        candidates = [(index, delimiter) for index in range(len(top)) for delimiter in _DELIMITERS]
        if not candidates or not merit(best := max(candidates, key=merit))[0]:
            raise CommandError(f"{self._path} has no header that names an input. There are: {', '.join(self._inputs)}.")
        return best

    def _name(self, cell: str) -> str:
        return cell if cell in self._inputs else self._spelled.get(_plain(cell), cell.strip())


def is_json_lines(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _lines(file: IO[str]) -> Iterator[str]:
    return (line.removeprefix("\ufeff") for line in file)


def _encoding_of(path: Path) -> str:
    """Excel saves CSV in the machine's code page. Only the lines beyond ASCII can tell which that is."""
    import chardet

    with path.open("rb") as file:
        sample = b"".join(islice((line for line in file if not line.isascii()), _SAMPLE_LINES))
    encoding = (sample and chardet.detect(sample)["encoding"]) or "utf-8"
    if not encoding.lower().startswith("utf"):
        print(f"{path} is read as {encoding}. If that is wrong, give --encoding.", file=sys.stderr)
    return encoding


def number_in(cell: str, delimiter: str) -> str:
    """A number as a spreadsheet shows it, as JSON spells it. Raises ValueError if it could be either of two."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", cell.strip()).replace("−", "-")
    # Spreadsheets save with semicolons where the decimal mark is a comma.
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", text) and ("," in text or delimiter == ";"):
        raise ValueError(f"{cell.strip()} could have decimals or thousands. Write {text[:-4]}{text[-3:]}, or {text}0.")
    grouped = re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?=[.,])(\1\d{3})*((?!\1)[.,]\d+)?", text)
    return (text.replace(grouped[1], "") if grouped else text).replace(",", ".")
