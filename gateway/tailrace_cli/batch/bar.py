"""How far a batch has got, on stderr: a bar on a terminal, and a line for each tenth elsewhere."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int, finished: int, failed: int) -> Iterator[Callable[[bool], None]]:
    """Gives the function that counts a row, by whether it succeeded."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    if finished:
        print(f"{finished} of {total} rows were finished before, and do not run again.", file=sys.stderr)
    live = sys.stderr.isatty()
    columns = BarColumn(), MofNCompleteColumn(), "rows, {task.fields[failed]} failed", TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True, quiet=not live), transient=True, disable=not live) as bar:
        task = bar.add_task("", total=total, completed=finished, failed=failed)

        def count(succeeded: bool) -> None:
            nonlocal finished, failed
            finished, failed = finished + 1, failed + (not succeeded)
            bar.update(task, completed=finished, failed=failed)
            if not live and finished < total and 10 * finished // total > 10 * (finished - 1) // total:
                print(f"{finished}/{total} rows, {failed} failed", file=sys.stderr)

        yield count
