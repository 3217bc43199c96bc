"""Which app a file of a folder stands for. A Dify file has no id, so that goes by its app's name and its path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from tailrace_dsl import Problem
from tailrace_engine.store.apps import AppRecord


class Claim(NamedTuple):
    """What a file says of itself."""

    path: str
    name: str
    id: str


def match(claims: Iterable[Claim], apps: Iterable[AppRecord], on_new_name: str) -> dict[str, AppRecord | Problem]:
    """By path. A file that is left out is a new app. Where there is doubt, nothing is guessed."""
    open_claims, free = list(claims), {app.id: app for app in apps}
    matched: dict[str, AppRecord | Problem] = {}

    def pair_by(key: Callable[[Claim | AppRecord], Hashable], allowed: bool = True) -> None:
        groups: dict[Hashable, tuple[list[Claim], list[AppRecord]]] = defaultdict(lambda: ([], []))
        for claim in open_claims:
            if claim.path not in matched:
                groups[key(claim)][0].append(claim)
        for app in free.values():
            groups[key(app)][1].append(app)
        for files, found in groups.values():
            if len(files) == len(found) == 1 and allowed:
                matched[files[0].path] = free.pop(found[0].id)
            elif found:
                matched.update({claim.path: _doubt(claim, files, found) for claim in files})

    pair_by(lambda one: one.id)
    pair_by(lambda one: (one.path, one.name))
    pair_by(lambda one: one.name)
    # Another folder may have a file at the same path, and its app must not be taken over unasked.
    if on_new_name != "create":
        pair_by(lambda one: one.path, on_new_name == "rename")
    return matched


def _doubt(claim: Claim, files: list[Claim], apps: list[AppRecord]) -> Problem:
    if len(files) == len(apps) == 1:
        message = f"This path was last applied as the app {apps[0].name!r} ({apps[0].id}), and now has {claim.name!r}"
        return Problem(message, "Apply with --on-new-name rename to keep that app, or create to make another.")
    paths, ids = " and ".join(file.path for file in files), " or ".join(app.id for app in apps)
    return Problem(f"{paths} could stand for the app {ids}", "Say which with 'id:' under 'app:', or change a name.")
