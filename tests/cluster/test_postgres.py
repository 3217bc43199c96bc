import asyncio

import pytest
from sqlalchemy import update

from tailrace_engine.store.owners import OwnerStore
from tailrace_engine.store.schema import SCHEMA, runs
from tailrace_rpc.refusals import Refusal
from tailrace_settings import Settings
from tailrace_store import open_database


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
async def database(url):
    async with open_database(Settings(database_url=url), SCHEMA) as database:
        yield database


async def test_a_lone_engine_takes_its_lock_again_when_its_connection_breaks(postgres, url, database):
    holders = (
        "FROM pg_locks JOIN pg_database ON oid = database WHERE locktype = 'advisory' AND datname = current_database()"
    )
    async with database.sole_use("engine"), asyncio.timeout(20):
        assert postgres.sql(url, f"SELECT pg_terminate_backend(pid, 5000) {holders}") == "t"
        while not postgres.sql(url, f"SELECT pid {holders}"):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        async with database.sole_use("engine") as second:
            assert not second


async def test_more_runs_than_a_statement_has_parameters_and_a_number_past_its_type(database):
    assert await OwnerStore(database, "engine").take([str(number) for number in range(40_000)]) == set()
    with pytest.raises(Refusal, match="out of range"):
        await database.execute(update(runs).values(steps=2**40))
