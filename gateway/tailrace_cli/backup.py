"""`tailrace backup`: a copy of a data directory that a server can start from. It is safe while one is serving."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tailrace_cli.errors import CommandError

_DATABASE = "tailrace.db"


def back_up(data_dir: Path, target: Path) -> None:
    if not (data_dir / _DATABASE).exists():
        raise CommandError(f"{data_dir} has no {_DATABASE}. Give the server's --data-dir.")
    if target.exists() or target.resolve().is_relative_to(data_dir.resolve()):
        raise CommandError(f"{target} must be a new folder, outside the data directory.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.mkdir(mode=0o700)
            # The database goes first. Files never change, so all that it names is there to be copied after it.
            with closing(sqlite3.connect(data_dir / _DATABASE)) as source:
                source.execute("VACUUM INTO ?", [str(draft / _DATABASE)])
            skipped = shutil.ignore_patterns(f"{_DATABASE}*", "engine.lock", "draft-*", "waiting")
            shutil.copytree(data_dir, draft, ignore=skipped, dirs_exist_ok=True)
            (draft / _DATABASE).chmod(0o600)
            os.sync()
            draft.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise CommandError(f"The backup failed, and none was left: {error}") from None
