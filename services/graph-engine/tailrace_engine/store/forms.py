"""Forms, by their tokens and by when they expire. They are written with the journal, by `commits.py`."""

from __future__ import annotations

from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import select

from tailrace.executions import Form
from tailrace_engine.store.runs import Header
from tailrace_engine.store.schema import IS_OPEN, forms
from tailrace_store import Database, Vault

FormState = Literal["open", "submitted", "expired"]


class FormRecord(NamedTuple):
    run_id: str
    app_id: str
    state: FormState
    form: Form


class FormStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def find(self, token: str) -> FormRecord | None:
        for run_id, app_id, state, form in await self._database.read(
            select(*forms.c["run_id", "app_id", "state", "form"]).filter_by(token=token)
        ):
            return FormRecord(run_id, app_id, state, msgspec.json.decode(self._vault.unpack(form), type=Form))
        return None

    async def soonest(self, most: int) -> list[tuple[str, str, float]]:
        """The token, run and expiry of open forms."""
        query = select(*forms.c["token", "run_id", "expires_at"]).where(IS_OPEN).order_by(forms.c.expires_at)
        return [(token, run_id, at) for token, run_id, at in await self._database.read(query.limit(most))]

    def row(self, header: Header, form: Form, state: str, seal: bool) -> dict[str, object]:
        stored = self._vault.pack(msgspec.json.encode(form), seal)
        where = {"token": form.token, "run_id": header.id, "app_id": header.app_id}
        return {**where, "state": state, "expires_at": form.expires_at, "form": stored}
