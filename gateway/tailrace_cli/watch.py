"""`tailrace serve --watch`: applies a folder at the start, and whenever a file in it has changed."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from pathlib import Path

from tailrace_cli.apply import files_in, report, send
from tailrace_cli.errors import CommandError
from tailrace_cli.remote import Remote

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 2


def watch(folder: Path, remote: Remote) -> None:
    """Never returns. It polls, since events for files do not cross the mounts of containers and networks."""
    while not _answers(remote):
        time.sleep(_POLL_SECONDS)
    before: object = None
    sent: object = None
    complaint, has_applied = "", False
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            # An editor or a checkout writes in steps, so the folder has to be the same twice.
            if (now := _state(folder)) == before != sent:
                has_applied |= _apply(folder, remote, has_applied)
                sent, complaint = now, ""
            before = now
        except (CommandError, OSError) as error:
            if complaint != (complaint := str(error)):
                log.warning("%s is not applied: %s", folder, error)
            time.sleep(_RETRY_SECONDS)


def _answers(remote: Remote) -> bool:
    with suppress(CommandError):
        remote.open("GET", "readyz").close()
        return True
    return False


def _state(folder: Path) -> object:
    return {path: ((stat := path.stat()).st_ino, stat.st_ctime_ns, stat.st_size) for path in files_in(folder)}


def _apply(folder: Path, remote: Remote, has_applied: bool) -> bool:
    """Once the folder has been applied, the app at a path is known to be this folder's, under whatever name."""
    response = send(remote, folder, False, "rename" if has_applied else None)
    for change in response["changes"]:
        if change["action"] == "invalid":
            log.error("%s\nThe last good versions go on serving.", "\n".join(report(folder, change)))
        elif response["applied"] and (change["action"] in ("created", "updated") or not has_applied):
            log.info("%s", "\n".join(report(folder, change)))
    return bool(response["applied"])
