"""Reads what the command line names: files, and NAME=VALUE."""

from __future__ import annotations

import json
from pathlib import Path

from tailrace_cli.errors import CommandError


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    content = read_file(path)
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise CommandError(f"{path} is not UTF-8 text.") from None


def split_assignment(assignment: str) -> tuple[str, str]:
    name, equals, text = assignment.partition("=")
    if not equals:
        raise CommandError(f"An input is written NAME=VALUE, not {assignment!r}.")
    return name, text


def path_of(text: str) -> Path:
    return Path(text.removeprefix("@")).expanduser()


def text_of(text: str) -> str:
    """`@PATH` is the text of that file, and `@@` a plain `@`."""
    return read_text(path_of(text)) if text.startswith("@") and not text.startswith("@@") else text.removeprefix("@")
