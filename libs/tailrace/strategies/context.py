"""A strategy's only way to models, tools and people. Every call is journaled, logged and traced."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from tailrace.chat import Delta, Message, ModelError, Reply, ToolCall
from tailrace.executions import Log, LogKind, Values
from tailrace.strategies.backend import Backend, begin_positions, next_position
from tailrace.usage import Usage

FINAL_OUTPUT = "final_output"
"""The tool that takes declared outputs. It is offered in the last round too."""

_parent: ContextVar[Log | None] = ContextVar("parent", default=None)
_APPROVAL = [
    {"id": "approve", "title": "Approve", "button_style": "primary"},
    {"id": "reject", "title": "Reject", "button_style": "default"},
]


class ToolError(Exception):
    """The message goes to the model, as the tool's observation."""


class Observation(NamedTuple):
    text: str
    """What the model is told."""
    result: Values = {}
    """The `text`, `json` and `files` of a tool of the catalogue."""
    failed: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Values
    """A JSON Schema, of what the model may set."""
    run: Callable[[Context, Values], Awaitable[str | Observation]] = field(repr=False)
    """Gives the observation, or raises ToolError. What it does outside goes through `context.step`."""
    needs_approval: bool = False
    origin: tuple[str, str] = ("tailrace", "")
    """Its provider and its name in the catalogue, if it is from there."""

    @property
    def offer(self) -> Values:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


class Context:
    def __init__(self, backend: Backend) -> None:
        self.instruction = ""
        """The system prompt, as the agent's layers have put it together."""
        self.question: Message = {"role": "user", "content": ""}
        self.history: list[Message] = []
        """Earlier turns, as plain questions and answers."""
        self.history_with_tools: list[Message] = []
        self.tools: dict[str, Tool] = {}
        self.model_name = "model"
        self.model_calls_tools = True
        self.finished = False
        """A tool has taken the final result, and the strategy should end."""
        self.objection: Callable[[str], str] = lambda text: ""
        """Why the agent cannot end on this text, in words for the model. Empty if it can."""
        self.rounds: list[Values] = []
        """Each call of `call_tools`: the thought before it, and its calls with their observations."""
        self.logs_calls = True
        """Off while the strategy logs its calls by other means."""
        self._backend = backend
        self._round_count = 0
        begin_positions()

    def prompt(self, instruction: str | None = None, with_tools: bool = False) -> list[Message]:
        """The instruction, the conversation so far, and the question."""
        system = self.instruction if instruction is None else instruction
        history = self.history_with_tools if with_tools else self.history
        return [*([{"role": "system", "content": system}] if system else []), *history, self.question]

    def chat(
        self,
        messages: Sequence[Message],
        *,
        tools: Sequence[Tool | Mapping[str, Any]] = (),
        stop: Sequence[str] = (),
        model: Values | None = None,
        compared: object = None,
    ) -> ModelCall:
        """Await it for the reply, or first iterate over it for the text as it comes. Raises ModelError.

        `model` is the value of a model-selector parameter, if the strategy has more than one. `compared` is what a
        replay must find unchanged, if not the whole request.
        """
        offers = [tool.offer if isinstance(tool, Tool) else dict(tool) for tool in tools]
        request = model, list(messages), offers, list(stop)
        position, call = next_position(), ModelCall()

        async def perform() -> tuple[Values, Usage | None]:
            try:
                reply = await self._backend.chat(*request, call.hear)
            except ModelError as error:
                return {"error": str(error)}, None
            return {"reply": msgspec.to_builtins(reply)}, reply.usage

        async def think() -> Reply:
            with self._logged(position, f"{model['model'] if model else self.model_name} Thought", "thought") as entry:
                result = await self._backend.step(position, request if compared is None else compared, perform)
                if "error" in result:
                    raise ModelError(result["error"])
                reply = msgspec.convert(result["reply"], Reply)
                inputs = [{"name": one.name, "args": one.arguments} for one in reply.tool_calls]
                entry.data = {
                    "output": reply.text,
                    "reasoning": reply.reasoning,
                    "tool_name": ";".join(one.name for one in reply.tool_calls),
                    "tool_input": inputs,
                }
                entry.usage = reply.usage
                return reply

        call.begin(think)
        return call

    async def call_tools(self, calls: Sequence[ToolCall], thought: str = "") -> list[str]:
        """All at once, with the observations in the order of the calls. A bad call is an observation too."""
        made = [{"id": call.id, "name": call.name, "arguments": call.arguments, "observation": ""} for call in calls]
        round = _parent.get()
        if round and round.kind == "round":
            round.data = round.data | {"thought": thought, "calls": made}
            self._backend.log(msgspec.structs.replace(round, status="update"))
        observed = await asyncio.gather(*map(self.call_tool, calls))
        observations = [observation.text for observation in observed]
        made = [call | {"observation": observation} for call, observation in zip(made, observations, strict=True)]
        self.rounds.append({"thought": thought, "calls": made})
        if round and round.kind == "round":
            files = [file for observation in observed for file in observation.result.get("files", ())]
            round.data = round.data | {"calls": made} | ({"files": files} if files else {})
        return observations

    async def call_tool(self, call: ToolCall) -> Observation:
        """One call, outside any round."""
        about = {"tool_call_id": call.id, "tool_call_name": call.name, "tool_call_input": call.arguments}
        with self._logged(next_position(), f"CALL {call.name}", "tool", {"output": about}) as entry:
            try:
                given = await self._run(call)
            except ToolError as error:
                entry.error = f"Error: {error}"
                given = Observation(entry.error, failed=True)
            observation = Observation(given) if isinstance(given, str) else given
            entry.data = {"output": about | {"tool_response": observation.text}}
            return observation

    async def ask_human(self, content: str, fields: Sequence[Values] = (), actions: Sequence[Values] = ()) -> Values:
        """Pauses the run on a form, in the shape of a human-input node's. Gives that node's outputs.

        `__action_id` is empty if nobody answered in time.
        """
        offered = list(actions) or [{"id": "submit", "title": "Submit", "button_style": "primary"}]
        return await self._backend.ask(
            next_position(), {"content": content, "fields": list(fields), "actions": offered}
        )

    async def step(self, request: object, perform: Callable[[str], Awaitable[Any]]) -> Any:
        """Do anything else exactly once, such as reading the clock. The request and the result are plain JSON.

        `perform` gets the step's position, which is the same if a crash has it performed again. A result
        whose `error` is a text has failed: if the agent ends there, a retry of the run performs the step again.
        """
        position = next_position()

        async def performed() -> tuple[Any, None]:
            return await perform(position), None

        return await self._backend.step(position, request, performed)

    @contextmanager
    def round(self) -> Iterator[Log]:
        """An entry of the log tree for one round. Calls made inside are its children."""
        self._round_count += 1
        data = {"position": self._round_count, "thought": "", "calls": []}
        with self._logged(next_position(), f"ROUND {self._round_count}", "round", data) as entry:
            yield entry

    @contextmanager
    def log(self, label: str) -> Iterator[Log]:
        """Any other entry of the log tree. Set its `data` to say what came of it."""
        with self._logged(next_position(), label, "other") as entry:
            yield entry

    @contextmanager
    def _logged(self, position: str, label: str, kind: LogKind, data: Values | None = None) -> Iterator[Log]:
        parent = _parent.get()
        entry = Log(position, parent.id if parent else "", label, kind, data=data or {})
        self._send(entry)
        _parent.set(entry)
        try:
            with self._backend.span(entry):
                yield entry
        except Exception as error:
            entry.error = str(error) or type(error).__name__
            self._close(entry, parent)
            raise
        else:
            self._close(entry, parent)
        finally:
            _parent.set(parent)

    def _close(self, entry: Log, parent: Log | None) -> None:
        entry.status = "error" if entry.error else "success"
        self._send(entry)
        if parent and entry.usage:
            parent.usage = parent.usage + entry.usage if parent.usage else entry.usage

    def _send(self, entry: Log) -> None:
        if self.logs_calls:
            self._backend.log(entry)

    async def _run(self, call: ToolCall) -> str | Observation:
        tool = self.tools.get(call.name)
        if tool is None:
            raise ToolError(f"there is no tool named {call.name!r}. There are: {', '.join(self.tools) or 'none'}.")
        try:
            arguments = msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any] | None) or {}
        except (ValueError, RecursionError) as error:
            raise ToolError(f"the arguments for {call.name} are not a JSON object ({error}). Call it again.") from None
        if tool.needs_approval:
            shown = msgspec.json.format(msgspec.json.encode(arguments).decode(), indent=2).replace("\n", "\n    ")
            comment = {"type": "paragraph", "output_variable_name": "comment"}
            answer = await self.ask_human(
                f"May the agent call {call.name} with these arguments?\n\n    {shown}", [comment], _APPROVAL
            )
            if answer["__action_id"] != "approve":
                raise ToolError(f"a person did not approve this call. {answer.get('comment') or ''}".strip())
        return await tool.run(self, arguments)


class ModelCall:
    """One call of a model. It starts when it is first awaited or iterated over."""

    def __init__(self) -> None:
        self._texts: asyncio.Queue[str | None] = asyncio.Queue()
        self._heard = False
        self._reply: Reply | None = None

    def begin(self, think: Callable[[], Coroutine[Any, Any, Reply]]) -> None:
        self._think = think

    def hear(self, deltas: list[Delta]) -> None:
        for delta in deltas:
            if not delta.reasoning:
                self._heard = True
                self._texts.put_nowait(delta.text)

    def __await__(self) -> Generator[Any, None, Reply]:
        if self._reply is None:
            self._reply = yield from self._think().__await__()
        return self._reply

    async def __aiter__(self) -> AsyncIterator[str]:
        task = asyncio.create_task(self._think())
        task.add_done_callback(lambda _: self._texts.put_nowait(None))
        try:
            while (text := await self._texts.get()) is not None:
                yield text
        finally:
            task.cancel()
        self._reply = task.result()
        if self._reply.text and not self._heard:  # It came from the journal.
            yield self._reply.text
