"""Calls of models outside any run: to name a conversation, and to suggest questions. They count toward the quota."""

from __future__ import annotations

from collections.abc import Sequence

from grpc import StatusCode

from tailrace.reasoning import without_reasoning
from tailrace.usage import Usage
from tailrace_engine.catalog import Version
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.store.expenses import ExpenseStore
from tailrace_models import ChatRequest, ModelError, Models, NotConfigured
from tailrace_models.structured import json_in
from tailrace_rpc.refusals import Refusal, invalid

_NAMING = (
    "The user's text is the first message of a chat. Do not answer it. Give the chat a title of at most six words, "
    "in the language of the message. Reply with the title alone."
)
_SUGGESTING = (
    "The user's text is the end of a chat. Write three short questions that its user might ask next, in their voice "
    "and in the language of the chat. Reply with a JSON array of three strings, and nothing else."
)
_READ_CHARACTERS = 2000


class Asides:
    """Its methods raise Refusal."""

    def __init__(self, models: Models, ledger: Ledger, expenses: ExpenseStore) -> None:
        self._models = models
        self._ledger = ledger
        self._expenses = expenses

    async def title(self, version: Version, query: str) -> str:
        reply = await self._ask(version, _NAMING, query[:_READ_CHARACTERS])
        return without_reasoning(reply).strip().partition("\n")[0].strip(' "“”*#')

    async def questions(self, version: Version, turns: Sequence[tuple[str, str]]) -> list[str]:
        """Each turn is a query and its answer."""
        chat = "\n\n".join(
            f"User: {query[:_READ_CHARACTERS]}\nAssistant: {answer[-_READ_CHARACTERS:]}" for query, answer in turns
        )
        found = json_in(await self._ask(version, _SUGGESTING, chat), lambda found: isinstance(found, list))
        return [one for one in found if isinstance(one, str) and one][:3] if isinstance(found, list) else []

    async def admit(self, version: Version) -> None:
        await self._ledger.admit(version.app_id, version.program.name)

    async def charge(self, version: Version, usage: Usage) -> None:
        quota = await self._ledger.load(version.app_id, version.program.name)
        self._ledger.add(version.app_id, quota, usage)
        await self._expenses.add(version.app_id, usage)

    async def _ask(self, version: Version, task: str, text: str) -> str:
        """Of the app's first model."""
        named = next((need.name for need in version.program.needs if need.kind == "model"), None)
        if named is None:
            raise unconfigured("The app has no model to ask.")
        await self.admit(version)
        provider, _, model = named.partition("/")
        messages = [{"role": "system", "content": task}, {"role": "user", "content": text}]
        try:
            await self._models.prepare(provider, model)
            reply = await self._models.chat(ChatRequest(provider, model, messages))
        except NotConfigured as error:
            raise unconfigured(str(error)) from None
        except ModelError as error:
            raise invalid(str(error), "completion_request_error") from None
        await self.charge(version, reply.usage)
        return reply.text


def unconfigured(message: str) -> Refusal:
    return Refusal(StatusCode.FAILED_PRECONDITION, "provider_not_initialize", message)
