"""Rows of cells as Markdown."""

from __future__ import annotations

from collections.abc import Iterable

from tailrace_tools.documents.unreadable import Unreadable

_MOST_TITLES = 10
_MOST_CELLS = 10_000_000


def check_size(height: int, width: int) -> None:
    if height * width > _MOST_CELLS:
        raise Unreadable(f"a table spans {height:,} rows and {width:,} columns, which is over {_MOST_CELLS:,} cells.")


def as_markdown(cells: Iterable[Iterable[str]]) -> str:
    """Empty rows and columns are left out. A title above the header becomes a line above the table."""
    rows = [row for row in ([_escaped(cell) for cell in row] for row in cells) if any(row)]
    header = _header_index(rows)
    titles, rows = ["".join(row) for row in rows[:header]], rows[header:]
    if not rows:
        return ""
    columns = sorted({index for row in rows for index, cell in enumerate(row) if cell})
    check_size(len(rows), len(columns))
    lines = [_line(row[index] if index < len(row) else "" for index in columns) for row in rows]
    lines.insert(1, _line("---" for _ in columns))
    return "\n\n".join([*titles, "\n".join(lines)])


def _header_index(rows: list[list[str]]) -> int:
    """A title has text in the table's first column alone."""
    top = rows[: _MOST_TITLES + 1]
    left = min((row.index(next(filter(None, row))) for row in top), default=0)
    return next((index for index, row in enumerate(top) if any(row[left + 1 :])), 0)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(cell: str) -> str:
    return " ".join(cell.split()).replace("|", "\\|")
