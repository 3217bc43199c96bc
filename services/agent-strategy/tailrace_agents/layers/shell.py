"""A lease on the conversation's workspace, and the four tools that work in it."""

from __future__ import annotations

from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from tailrace.executions import Values
from tailrace.strategies import Context, Tool
from tailrace.strategies.context import ToolError
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import ExecutionContext, History
from tailrace_agents.layers.schemas import parameters_of, parse
from tailrace_agents.shell import Lease, ShellError, WorkspaceLost, Workspaces

Seconds = Annotated[float, Meta(ge=0, le=600, description="How long to wait. The job goes on after that.")]


class RuntimeConfig(Struct):
    environment: dict[str, str] = {}
    secrets: list[str] = []


class Runtime(Layer):
    """Takes its lease when a tool first needs it, and gives it up with the agent's scope."""

    def __init__(
        self, config: RuntimeConfig, execution: ExecutionContext, history: History, *, workspaces: Workspaces
    ) -> None:
        self._execution, ids = execution, execution.ids
        workspace_id = f"{ids.app_id} {ids.workspace}"
        self._open = partial(workspaces.lease, workspace_id, environment=config.environment, secrets=config.secrets)
        self._lease: Lease | None = None
        calls = (call for turn in history.turns for round in turn.rounds for call in round["calls"])
        self._used = any(call["name"] == "shell_run" and not call["observation"].startswith("Error:") for call in calls)
        self._loss_is_told = False

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        self._scope = scope

    async def lease(self) -> Lease:
        self._execution.caller.in_workspace = True
        if self._lease is None:
            self._lease = await self._scope.enter_async_context(
                self._open(must_exist=self._used, replace_lost=self._loss_is_told)
            )
        return self._lease

    def found(self) -> None:
        self._used, self._loss_is_told = True, False

    def start_over(self) -> None:
        """Only a model that has been told of the loss gets an empty workspace."""
        self._lease, self._loss_is_told = None, True


class Run(Struct):
    script: Annotated[str, Meta(description="A bash script.")]
    timeout: Seconds = 30


class Wait(Struct):
    job_id: str
    timeout: Seconds = 30


class Input(Struct):
    job_id: str
    text: Annotated[str, Meta(description="Sent as it is. End a line with a newline.")]
    timeout: Seconds = 30


class Interrupt(Struct):
    job_id: str
    grace_seconds: Annotated[float, Meta(ge=0, le=60)] = 10


_TOOLS: dict[str, tuple[type[Struct], str]] = {
    "run": (
        Run,
        "Starts a job in your workspace, a folder that lasts for the conversation. It has no network. "
        "Jobs end when your turn does, or when a person is asked.",
    ),
    "wait": (Wait, "Waits for more output of a job."),
    "input": (Input, "Writes to a job's standard input."),
    "interrupt": (Interrupt, "Interrupts a job, and kills it if it has not ended after the grace period."),
}


class ShellConfig(Struct):
    needs_approval: bool = False


class Shell(Layer):
    def __init__(self, config: ShellConfig, runtime: Runtime) -> None:
        self._needs_approval = config.needs_approval
        self._runtime = runtime

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        for verb, (shape, description) in _TOOLS.items():
            # Waiting for an approval ends the jobs, so there would be none to take an approved input.
            if not (self._needs_approval and verb == "input"):
                name, guarded = f"shell_{verb}", self._needs_approval and verb == "run"
                context.tools[name] = Tool(name, description, parameters_of(shape), partial(self._call, verb), guarded)

    async def _call(self, verb: str, context: Context, arguments: Values) -> str:
        checked = asdict(parse(arguments, _TOOLS[verb][0]))

        async def perform(position: str) -> Values:
            try:
                return {"text": await getattr(await self._runtime.lease(), verb)(**checked)}
            except WorkspaceLost:
                return {
                    "error": "the workspace was lost, with its files. The next job gets an empty one.",
                    "lost": True,
                }
            except ShellError as error:
                return {"error": str(error)}

        result = await context.step([verb, checked], perform)
        if result.get("lost"):
            self._runtime.start_over()
        if "error" in result:
            raise ToolError(result["error"])
        self._runtime.found()
        return str(result["text"])
