"""Who is calling: an app, by one of its keys, or the operator, by the admin token."""

from __future__ import annotations

from tailrace_engine.api.requests import check_user
from tailrace_engine.catalog import Catalog
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.runs import Header
from tailrace_rpc.auth import Context, token_of
from tailrace_rpc.passes import stands_for
from tailrace_rpc.refusals import not_found


class Callers:
    def __init__(self, catalog: Catalog, runs: Runs, admin_token: str) -> None:
        self._catalog = catalog
        self._runs = runs
        self._admin_token = admin_token

    async def app_of(self, context: Context) -> str | None:
        """None for the operator."""
        token = token_of(context)
        return None if stands_for(token, self._admin_token) else await self._catalog.app_of(token)

    async def run_of(self, context: Context, run_id: str, user: str | None) -> Header:
        """A run that the caller may reach. With no user, any of the app's."""
        app_id = await self.app_of(context)
        if app_id is not None and user is not None:
            check_user(user)
        header = await self._runs.find(run_id)
        if app_id is not None and (header.app_id != app_id or user not in (None, header.end_user)):
            raise not_found("There is no such run.")
        return header
