"""Reads a variable that must hold files."""

from __future__ import annotations

from tailrace.files import File, is_file
from tailrace_dsl.fields import Selector
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import require


def require_files(scope: Scope, selector: Selector) -> list[File]:
    """An optional input that was left empty holds none."""
    value = require(scope, selector)
    files = [item for item in (value if isinstance(value, list) else [value]) if item]
    if not all(map(is_file, files)):
        raise NodeError("NotAFile", f"The variable {'.'.join(selector)} is not a file or an array of files.")
    return files
