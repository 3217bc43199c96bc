"""Values as YAML that a person would write, and that a case reads back unchanged."""

from __future__ import annotations

import re
from typing import Any

import yaml

from tailrace_dsl.scalars import JSON_NUMBER

# YAML takes these for line breaks, and keeps them only as escapes.
_BREAKS = re.compile("[\r\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = '"' if _BREAKS.search(text) else "|" if "\n" in text.strip() and not text.endswith("\n\n") else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if "\n" in text and not style else style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", JSON_NUMBER, list("-0123456789"))


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30).removesuffix("\n...\n")
