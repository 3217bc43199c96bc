"""What came of cases, for a person and as JUnit XML."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tailrace.admin.v1.cases_pb2 import CaseResult
from tailrace_cli.findings import printable

_MARKS = {"same": "=", "changed": "~", "new": "+", "gone": "-", "stale": "!", "unscripted": "!", "unreached": "?"}


class Verdicts:
    def __init__(self, always_diff: bool) -> None:
        self.results: list[tuple[Path, CaseResult]] = []
        self._always_diff = always_diff

    @property
    def passed(self) -> bool:
        return not any(result.findings for _, result in self.results)

    def add(self, file: Path, result: CaseResult) -> str:
        """Gives the text to print."""
        self.results.append((file, result))
        head = f"{_word(result):<6} {file}{f': {result.name}' if result.name else ''}"
        body = self._explain(file, result)
        return printable(f"{head}\n{textwrap.indent(body, '  ')}\n" if body else head)

    def summary(self) -> str:
        counts = Counter(_word(result) for _, result in self.results)
        words = {"ok": "passed", "FAILED": "failed", "ERROR": "could not run"}
        return ", ".join(f"{counts[word]} {told}" for word, told in words.items() if counts[word])

    def junit(self) -> bytes:
        root = Element("testsuites", _totals([result for _, result in self.results]), name="tailrace")
        for file, pairs in groupby(self.results, lambda pair: pair[0]):
            results, path = [result for _, result in pairs], _for_xml(str(file))
            suite = SubElement(root, "testsuite", _totals(results), name=path)
            for result in results:
                name = _for_xml(result.name or file.name)
                case = SubElement(suite, "testcase", name=name, classname=path, file=path, time=f"{result.seconds:.3f}")
                if result.findings:
                    message = _for_xml(result.findings[0].message)
                    problem = SubElement(case, "failure" if result.ran else "error", message=message)
                    problem.text = _for_xml(self._explain(file, result))
        indent(root)
        return bytes(tostring(root, "utf-8", xml_declaration=True))

    def _explain(self, file: Path, result: CaseResult) -> str:
        parts = []
        if result.nodes and (self._always_diff or (result.findings and result.recorded)):
            parts.append("\n".join(_diff(result)))
        parts += (
            f"{file}:{one.line}: {one.message}\n{textwrap.indent(one.detail, '  ')}".rstrip() for one in result.findings
        )
        return "\n".join(parts)


def _diff(result: CaseResult) -> Iterator[str]:
    width = max(len(node.label) for node in result.nodes)
    for node in result.nodes:
        yield f"{_MARKS[node.change]} {node.label:<{width}}  {node.change}{f': {node.note}' if node.note else ''}"


def _word(result: CaseResult) -> str:
    return "ok" if not result.findings else "FAILED" if result.ran else "ERROR"


def _totals(results: list[CaseResult]) -> dict[str, str]:
    counts, seconds = Counter(map(_word, results)), sum(result.seconds for result in results)
    totals = {"tests": len(results), "failures": counts["FAILED"], "errors": counts["ERROR"], "time": f"{seconds:.3f}"}
    return {name: str(value) for name, value in totals.items()}


def _for_xml(text: str) -> str:
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", printable(text))
