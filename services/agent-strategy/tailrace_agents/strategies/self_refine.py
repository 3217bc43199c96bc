"""A writer drafts, with tools, and a reviewer sends the draft back until it is good enough."""

from __future__ import annotations

from collections.abc import AsyncIterator

from tailrace.chat import Message
from tailrace.executions import Values
from tailrace.reasoning import without_reasoning
from tailrace.strategies import Context, Parameter, Variable, read_manifest
from tailrace_agents.strategies.loop import tool_loop

_REVIEWER = """You review a draft answer to the user's request. The writer's brief was:

{instruction}

If the draft is correct and complete, reply with the one word APPROVED. Otherwise list what must change."""


class SelfRefine:
    def get_parameters(self) -> list[Parameter]:
        return read_manifest(__file__).parameters

    async def invoke(self, parameters: Values, context: Context) -> AsyncIterator[str | Variable]:
        exchange: list[Message] = []
        if given := parameters.get("context"):
            passages = given if isinstance(given, list) else [given]
            texts = (str(one.get("content", one) if isinstance(one, dict) else one) for one in passages)
            context.instruction = "\n\n".join(filter(None, [context.instruction, "Passages that may help:", *texts]))
        for refinements in range(int(parameters["max_refinements"])):
            with context.log(f"DRAFT {refinements + 1}"):
                draft = "".join([text async for text in tool_loop(context, parameters, True, exchange)])
            with context.log(f"REVIEW {refinements + 1}"):
                brief = context.prompt(_REVIEWER.format(instruction=context.instruction or "(none)"))
                review = await context.chat([*brief, {"role": "user", "content": f"The draft:\n\n{draft}"}])
            verdict = without_reasoning(review.text)
            if context.finished or verdict.strip("*.! \n").upper() == "APPROVED":
                yield draft
                yield Variable("refinements", refinements)
                return
            feedback = f"A reviewer says:\n\n{verdict}\n\nWrite the whole answer again, with that mended."
            exchange += [{"role": "assistant", "content": draft or "(nothing)"}, {"role": "user", "content": feedback}]
        with context.log("LAST DRAFT"):  # Nobody reviews it, so it can stream.
            async for text in tool_loop(context, parameters, True, exchange):
                yield text
        yield Variable("refinements", len(exchange) // 2)
