"""What a batch remembers between attempts, and keeps out of memory: its rows, their results and its uploads."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tailrace_cli.batch.tables import Row

# A result that a power cut takes from here is still in the engine's journal, so nothing waits for the disk.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TEMP TABLE rows (number INTEGER PRIMARY KEY, content TEXT, cells TEXT);
CREATE INDEX rows_by_content ON rows (content);
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, attempt INTEGER, succeeded INTEGER, result TEXT);
CREATE TABLE IF NOT EXISTS uploads (digest TEXT PRIMARY KEY, file_id TEXT);
CREATE TEMP VIEW keyed AS
    SELECT number, cells, content || '-' || row_number() OVER (PARTITION BY content ORDER BY number) AS key FROM rows;
"""


class Task(NamedTuple):
    row: Row
    key: str
    attempt: int


class Ledger:
    """A row is known by its content, so it stays finished when rows are added, removed or sorted around it."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, isolation_level=None)
        self._database.executescript(_SCHEMA)

    def load(self, rows: Iterable[tuple[str, Row]]) -> None:
        """Each row comes with a digest of what it asks for. Rows that ask for the same are told apart by a count."""
        self._database.execute("BEGIN")
        self._database.executemany(
            "INSERT INTO rows VALUES (NULL, ?, ?)", ((content, json.dumps(row)) for content, row in rows)
        )
        self._database.executescript("CREATE TEMP TABLE batch AS SELECT * FROM keyed ORDER BY number; DROP TABLE rows")

    def forget_failures(self) -> None:
        self._database.execute(
            "UPDATE results SET attempt = attempt + 1, succeeded = NULL, result = NULL WHERE NOT succeeded"
        )

    def counts(self) -> tuple[int, int, int]:
        """Of all rows, of the finished ones, and of those that failed."""
        query = "SELECT count(*), count(result), total(NOT succeeded) FROM batch LEFT JOIN results USING (key)"
        total, finished, failed = self._database.execute(query).fetchone()
        return total, finished, int(failed)

    def unfinished(self) -> Iterator[Task]:
        query = (
            "SELECT number, cells, key, coalesce(attempt, 0) FROM batch LEFT JOIN results USING (key)"
            " WHERE batch.rowid > ? AND result IS NULL ORDER BY batch.rowid LIMIT 1"
        )
        number = 0
        while found := self._database.execute(query, (number,)).fetchone():
            number = found[0]
            yield Task(json.loads(found[1]), *found[2:])

    def finish(self, task: Task, succeeded: bool, result: dict[str, Any]) -> None:
        values = task.key, task.attempt, succeeded, json.dumps(result)
        self._database.execute("REPLACE INTO results VALUES (?, ?, ?, ?)", values)

    def results(self) -> Iterator[tuple[Row, dict[str, Any]]]:
        query = "SELECT cells, result FROM batch LEFT JOIN results USING (key) ORDER BY batch.rowid"
        return ((json.loads(cells), json.loads(result)) for cells, result in self._database.execute(query))

    def uploaded(self, digest: str, file_id: str = "") -> str:
        """The first id that was noted for a file. A row that starts again has to name the same one."""
        if file_id:
            self._database.execute("INSERT OR IGNORE INTO uploads VALUES (?, ?)", (digest, file_id))
        found = self._database.execute("SELECT file_id FROM uploads WHERE digest = ?", (digest,)).fetchone()
        return str(found[0]) if found else ""

    def close(self) -> None:
        self._database.close()
