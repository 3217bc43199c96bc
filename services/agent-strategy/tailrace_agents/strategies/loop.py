"""The loop of every agent that uses tools, whichever way its model asks for them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence

from tailrace.chat import Message
from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError
from tailrace.strategies.context import FINAL_OUTPUT
from tailrace_agents.strategies.dialects import Dialect, Fallback, Written


async def tool_loop(
    context: Context, parameters: Values, native: bool, steps: Sequence[Message] = ()
) -> AsyncIterator[str]:
    """It ends in three steps: when no tool is asked for; in a last round that offers none; or with an error."""
    allowed, most_rounds = parameters.get("allowed_tools"), int(parameters["maximum_iterations"])
    context.tools = {name: tool for name, tool in context.tools.items() if not allowed or name in allowed}
    dialect: Dialect = Fallback(context) if native and context.model_calls_tools else Written(context)
    steps = list(steps)
    for number in range(1, most_rounds + 1):
        # A single round cannot both use a tool and answer, so there the tool's result is the answer.
        is_last = number == most_rounds > 1
        tools = [tool for tool in context.tools.values() if not is_last or tool.name == FINAL_OUTPUT]
        with context.round() as round:
            said = ""
            async for text in dialect.think(steps, tools):
                said += text
                yield text
            round.data = round.data | {"thought": dialect.thought}
            if not dialect.calls:
                if is_last or not (objection := context.objection(said)):
                    return
                steps += [{"role": "assistant", "content": said or "(nothing)"}, {"role": "user", "content": objection}]
                continue
            if is_last and any(call.name != FINAL_OUTPUT for call in dialect.calls):
                break
            observations = await context.call_tools(dialect.calls, dialect.thought)
        if context.finished:
            return
        yield "\n" * bool(said) + "\n".join(observations if most_rounds == 1 else ())
        steps += dialect.recount(observations)
    else:
        return
    raise StrategyError(f"The model still asked for a tool in its last iteration, after {most_rounds} rounds.")
