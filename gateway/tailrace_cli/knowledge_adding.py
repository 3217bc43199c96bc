"""`tailrace knowledge add`: sends the files that are new or changed, and shows their indexing."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from tailrace_cli.arguments import read_file
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.knowledge_base import Base, Json
from tailrace_files.kinds import describe

# What programs leave beside documents: hidden files, Office's locks, and caches.
_LITTER = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")


def named_files(paths: Sequence[Path]) -> dict[str, Path]:
    """A name is the path from the working directory, or for what lies outside that, from the argument on."""
    files: dict[str, Path] = {}
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100  # A link keeps its own name.
        if not path.exists():
            raise CommandError(f"{given}: No such file or directory")
        root = Path.cwd() if path.is_relative_to(Path.cwd()) else path.parent
        for file in _documents_in(path) if path.is_dir() else [path]:
            name = os.fsencode(file.relative_to(root)).decode(errors="replace")
            if files.setdefault(name, file) != file:
                raise CommandError(f"{files[name]} and {file} would both be named {name}. Give the folder above them.")
    if not files:
        raise CommandError(f"There are no documents in {', '.join(map(str, paths))}.")
    return files


def add_files(base: Base, files: Mapping[str, Path], metadata: Mapping[str, str]) -> bool:
    """Whether all of them are indexed."""
    known = {document["name"]: document for document in base.documents()}
    outcomes: dict[str, str] = {}
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        documents = {}
        for name, path in progress.track(files.items(), description="Sending"):
            try:
                documents[name], outcomes[name] = _send(base, name, path, known.get(name))
            except CommandError as error:
                outcomes[name] = _failed(f"{name}: {error}")
        _describe(base, list(documents.values()), metadata)
        bar = progress.add_task("Indexing", total=len(documents))
        for done, (name, document) in enumerate(documents.items()):
            for share in _indexing(base, document):
                progress.update(bar, completed=done + share)
            if document["error"]:
                outcomes[name] = _failed(f"{name}: {document['error']}")
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(Counter(outcomes.values()).items())))
    return "failed" not in outcomes.values()


def _documents_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part.startswith(_LITTER) for part in path.relative_to(folder).parts):
            if describe(path.name, "")["type"] == "document":
                yield path
            else:
                print(printable(f"Left out {path}, which is no document."), file=sys.stderr)


def _send(base: Base, name: str, path: Path, known: Json | None) -> tuple[Json, str]:
    content = read_file(path)
    if known is None:
        return base.upload(name, path.name, content, None), "added"
    is_same = known["data_source_info"]["upload_file"]["sha256"] == hashlib.sha256(content).hexdigest()
    if is_same and not known["error"]:
        return known, "unchanged" if known["indexing_status"] == "completed" else "resumed"
    return base.upload(name, path.name, content, known["id"]), "resumed" if is_same else "replaced"


def _describe(base: Base, documents: Sequence[Json], metadata: Mapping[str, str]) -> None:
    if not metadata:
        return
    ids = {field["name"]: field["id"] for field in base.call("GET", "metadata")["doc_metadata"]}
    values = [
        {"id": ids.get(name) or base.call("POST", "metadata", name=name, type="string")["id"], "value": value}
        for name, value in metadata.items()
    ]
    changes = [{"document_id": one["id"], "metadata_list": values, "partial_update": True} for one in documents]
    base.call("POST", "documents", "metadata", operation_data=changes)


def _indexing(base: Base, document: Json) -> Iterator[float]:
    """Gives the share that is done, and keeps the document up to date, until that has ended."""
    wait = 0.02
    while document["indexing_status"] not in ("completed", "error"):
        document |= base.call("GET", "documents", document["batch"], "indexing-status")["data"][0]
        yield document["completed_segments"] / (document["total_segments"] or 1)
        if document["indexing_status"] not in ("completed", "error"):
            time.sleep(wait := min(2 * wait, 0.5))


def _failed(message: str) -> str:
    print(printable(message), file=sys.stderr)
    return "failed"
