"""A file's problems and needs, in the form that editors and compilers use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def describe(name: object, report: Mapping[str, Any]) -> Iterator[str]:
    for problem in report.get("problems", []):
        yield _finding(name, problem, f"{problem['severity']}: {problem['message']}")
    for need in report.get("needs", []):
        yield _finding(name, need, f"needs the {need['kind']} {need['name']}")


def _finding(name: object, finding: Mapping[str, Any], what: str) -> str:
    node = f" (node {finding['node']})" if finding["node"] else ""
    return printable(f"{name}:{finding['line']}: {what}{node}\n  {finding['fix']}")


_CONTROLS = {code: "\ufffd" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"} | {0x0D: ""}


def printable(text: str) -> str:
    """Text from a file or a model must not command the terminal."""
    return text.translate(_CONTROLS)
