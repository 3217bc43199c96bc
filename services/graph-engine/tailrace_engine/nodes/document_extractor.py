"""document-extractor: gives the text of a file, or of each file of an array."""

from __future__ import annotations

from tailrace.executions import Outcome
from tailrace.files import is_file
from tailrace_dsl.fields import NOTHING, Selector, Shape
from tailrace_engine.core.behaviour import Call, NodeError, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes.file_variables import require_files
from tailrace_engine.tools import Tools
from tailrace_settings.schema import Limits


class Config(Shape):
    variable_selector: Selector = NOTHING


class DocumentExtractor(Waiting):
    def __init__(self, config: Config, *, tools: Tools, limits: Limits) -> None:
        self._selector = config.variable_selector
        self._tools = tools
        self._most_bytes = limits.value_bytes

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        files = require_files(scope, self._selector)
        inputs, details = {"variable_selector": list(self._selector)}, {"documents": files}
        texts, size = [], 0
        with keeping(Outcome(inputs=inputs, details=details)):
            for file in files:
                texts.append(await self._tools.extract_text(call.owner, file))
                if (size := size + len(texts[-1].encode())) > self._most_bytes:
                    message = f"The files' text is larger than {self._most_bytes:,} bytes (limits.value_bytes)."
                    raise NodeError("TextExtractionError", message)
        return Outcome({"text": texts[0] if is_file(scope.get(self._selector)) else texts}, inputs, details)
