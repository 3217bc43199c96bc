"""Grows several lines of reasoning a step at a time, keeps the most promising, and answers from the best."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator

from tailrace.chat import Message
from tailrace.executions import Values
from tailrace.reasoning import without_reasoning
from tailrace.strategies import Context, Parameter, Variable, read_manifest

_PROPOSE = (
    "Do not answer yet. Write only the next step of the reasoning. This is try {number} of {count}: make it differ."
)
_RATE = "How likely is this reasoning to lead to the right answer? Reply with one number from 0 to 10."
_ANSWER = "Now give your answer to the request, drawing on that reasoning."

Path = list[str]


class TreeOfThoughts:
    def get_parameters(self) -> list[Parameter]:
        return read_manifest(__file__).parameters

    async def invoke(self, parameters: Values, context: Context) -> AsyncIterator[str | Variable]:
        breadth, paths = parameters["breadth"], list[Path]([[]])
        for level in range(parameters["depth"]):
            with context.log(f"LEVEL {level + 1}") as entry:
                rated = await asyncio.gather(
                    *(_grow(context, path, number, breadth) for path in paths for number in range(breadth))
                )
                paths = [path for _, path in sorted(rated, key=lambda pair: -pair[0])[: parameters["keep"]]]
                entry.data = {"ratings": [rating for rating, _ in rated], "kept": paths}
        async for text in context.chat(_asking(context, paths[0], _ANSWER)):
            yield text
        yield Variable("path", paths[0])


async def _grow(context: Context, path: Path, number: int, count: int) -> tuple[float, Path]:
    step = await context.chat(_asking(context, path, _PROPOSE.format(number=number + 1, count=count)))
    path = [*path, without_reasoning(step.text)]
    rating = re.search(r"\d+(\.\d+)?", without_reasoning((await context.chat(_asking(context, path, _RATE))).text))
    return min(float(rating[0]), 10) if rating else 0, path


def _asking(context: Context, path: Path, request: str) -> list[Message]:
    steps = "\n".join(f"{number}. {step}" for number, step in enumerate(path, 1)) or "(no steps yet)"
    return [
        *context.prompt(),
        {"role": "assistant", "content": f"My reasoning so far:\n{steps}"},
        {"role": "user", "content": request},
    ]
