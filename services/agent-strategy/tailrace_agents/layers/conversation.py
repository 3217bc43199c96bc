"""Who asks, what they ask, and what was said before."""

from __future__ import annotations

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from msgspec import Struct

from tailrace.chat import Message, Reply, ToolCall
from tailrace.executions import Values
from tailrace.files import File
from tailrace.strategies import Context
from tailrace_agents.compositor import Layer

if TYPE_CHECKING:
    from tailrace_agents.session import Session


class Execution(Struct):
    app_id: str
    user: str
    key: str
    """Of this execution of the node. The same after a crash."""
    workspace: str
    """The conversation, or outside any, the run."""


class ExecutionContext(Layer):
    """Ids for other layers. The model can set none of them."""

    caller: Session
    """Set before any layer is entered."""

    def __init__(self, config: Execution) -> None:
        self.ids = config
        self.files: list[File] = []
        """Those that tools have made."""

    def outputs(self, text: str) -> Values:
        return {"files": self.files}


class PromptConfig(Struct):
    instruction: str = ""
    query: str = ""
    files: list[File] = []


class Prompt(Layer):
    def __init__(self, config: PromptConfig) -> None:
        self._config = config

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        add_instruction(context, self._config.instruction)
        context.question = _question(self._config.query or "(empty)", self._config.files)


class Turn(Struct):
    query: str
    answer: str
    files: list[File] = []
    rounds: list[Values] = []


class HistoryConfig(Struct):
    turns: list[Turn] = []


class History(Layer):
    def __init__(self, config: HistoryConfig) -> None:
        self.turns = config.turns

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        for turn in self.turns:
            question, answer = _question(turn.query, turn.files), {"role": "assistant", "content": turn.answer}
            context.history += [question, answer]
            context.history_with_tools += [
                question,
                *(message for round in turn.rounds for message in _recount(round)),
                answer,
            ]


def add_instruction(context: Context, text: str) -> None:
    context.instruction = "\n\n".join(filter(None, [context.instruction, text]))


def _question(text: str, files: list[File]) -> Message:
    return {"role": "user", "content": text, **({"files": files} if files else {})}


def _recount(round: Values) -> list[Message]:
    asked = Reply("", tool_calls=[ToolCall(call["id"], call["name"], call["arguments"]) for call in round["calls"]])
    return asked.with_results([call["observation"] for call in round["calls"]])
