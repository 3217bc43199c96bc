"""An end user of an app: what they may reach of what is stored, and how it is shown to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from async_lru import alru_cache

from tailrace_engine.api.requests import check_id, check_user
from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.core.masking import Secrets
from tailrace_engine.running.turns import no_conversation
from tailrace_engine.store.headings import Heading
from tailrace_engine.store.messages import Place
from tailrace_engine.store.runs import Header
from tailrace_engine.store.stores import Stores
from tailrace_files import Owner
from tailrace_rpc.auth import Context, token_of
from tailrace_rpc.refusals import invalid, not_found

T = TypeVar("T")

DEFAULT_USER = "DEFAULT-USER"


@dataclass(frozen=True)
class Visitor:
    version: Version
    user: str
    _secrets: Secrets | None
    _stores: Stores

    @property
    def owner(self) -> Owner:
        return Owner(self.version.app_id, self.user)

    def masked(self, value: T) -> T:
        return self._secrets.mask(value) if self._secrets else value

    def moderated(self, value: T) -> T:
        """For what a model or a node has made."""
        moderation = self.version.program.plan.moderation
        return moderation.clean(self.masked(value)) if moderation else self.masked(value)

    async def conversation(self, conversation_id: str) -> Heading:
        if found := await self._stores.headings.find(check_id("conversation_id", conversation_id), *self.owner):
            return found
        raise no_conversation()

    async def message(self, message_id: str) -> Place | Header:
        """Its place in its conversation, or the run of a completion, which has none."""
        message_id = check_id("message_id", message_id)
        if self.version.program.mode == "completion":
            run = await self._stores.runs.find(message_id)
            if run and run.owner == self.owner:
                return run
        elif place := await self._stores.messages.place(message_id, *self.owner):
            return place
        raise not_found("Message Not Exists.")


class Visitors:
    def __init__(self, catalog: Catalog, stores: Stores) -> None:
        self._catalog = catalog
        self._stores = stores
        self._secrets_up_to = alru_cache(maxsize=1000)(self._gather_secrets)

    async def of(self, context: Context, user: str = "") -> Visitor:
        version = await self._catalog.authenticate(token_of(context))
        secrets = await self._secrets_up_to(version.app_id, version.id) if version.sealed else None
        return Visitor(version, check_user(user or DEFAULT_USER), secrets, self._stores)

    async def of_chat(self, context: Context, user: str) -> Visitor:
        visitor = await self.of(context, user)
        if not (program := visitor.version.program).is_chat:
            raise invalid(f"This key belongs to an app of the mode {program.mode}, which is no chat.", "not_chat_app")
        return visitor

    async def _gather_secrets(self, app_id: str, current_id: str) -> Secrets | None:
        """Of every version, as conversations outlive them. A new current version makes the cache look again."""
        plans = [(await self._catalog.version(one.id)).program.plan for one in await self._stores.apps.versions(app_id)]
        values = {value for plan in plans if plan.secrets for value in plan.secrets.values}
        return Secrets(values) if values else None
