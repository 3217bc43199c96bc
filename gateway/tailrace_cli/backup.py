"""`tailrace backup`: a copy of a data directory that a server can start from. It is safe while one is serving."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tailrace_cli.errors import CommandError

_DATABASES = ("tailrace.db", "tools.db")


def back_up(data_dir: Path, target: Path) -> None:
    databases = [name for name in _DATABASES if (data_dir / name).exists()]
    if not databases:
        raise CommandError(f"{data_dir} has no {_DATABASES[0]}. Give the server's --data-dir.")
    if target.exists() or target.resolve().is_relative_to(data_dir.resolve()):
        raise CommandError(f"{target} must be a new folder, outside the data directory.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.mkdir(mode=0o700)
            # The databases go first. Files never change, so all that they name is there to be copied after them.
            for name in databases:
                with closing(sqlite3.connect(data_dir / name)) as source:
                    source.execute("VACUUM INTO ?", [str(draft / name)])
                (draft / name).chmod(0o600)
            skipped = (*(f"{name}*" for name in _DATABASES), "*.lock", "draft-*", "waiting", "plugins")
            shutil.copytree(data_dir, draft, ignore=shutil.ignore_patterns(*skipped), dirs_exist_ok=True)
            os.sync()
            draft.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise CommandError(f"The backup failed, and none was left: {error}") from None
