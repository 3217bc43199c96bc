import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, text

from tailrace.executions import Outcome
from tailrace_engine.core.entries import Attempted, Begun
from tailrace_engine.store.codec import LARGE_BYTES, Codec
from tailrace_engine.store.commits import Committer
from tailrace_engine.store.schema import SCHEMA, journal
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings
from tailrace_store import Vault, open_database
from tailrace_store.migrating import migrate
from tailrace_tools.store.schema import SCHEMA as TOOLS_SCHEMA
from tests.support.server import COMMAND, clean_environment


@pytest.fixture
def settings(tmp_path, new_database):
    return Settings(data_dir=tmp_path, database_url=new_database() or None)


@pytest.fixture
async def database(settings):
    async with open_database(settings, SCHEMA) as database:
        yield database


@pytest.mark.parametrize("schema", [SCHEMA, TOOLS_SCHEMA])
async def test_the_migrations_give_the_schema_and_commits_are_synced(settings, schema):
    def inspect(connection):
        schema.metadata.drop_all(connection)
        connection.exec_driver_sql(f"DELETE FROM {schema.version_table}")
        migrate(schema, connection)
        asked = ["SHOW synchronous_commit"] if settings.database_url else ["PRAGMA journal_mode", "PRAGMA synchronous"]
        context = MigrationContext.configure(connection, opts={"version_table": schema.version_table})
        return compare_metadata(context, schema.metadata), [connection.exec_driver_sql(one).scalar() for one in asked]

    async with open_database(settings, schema) as database:
        assert await database.write(inspect) == ([], ["on"] if settings.database_url else ["wal", 2])


def test_replicas_that_start_together_migrate_once(settings):
    url = settings.database_url.get_secret_value() if settings.database_url else ""
    environment = clean_environment(TAILRACE_DATA_DIR=settings.data_dir, TAILRACE_DATABASE_URL=url)
    replicas = [subprocess.Popen([*COMMAND, "migrate"], env=environment, stdout=subprocess.PIPE) for _ in range(3)]
    assert [replica.communicate()[0].count(b"format") for replica in replicas] == [2, 2, 2]


async def test_one_engine_at_a_time(database):
    async with database.sole_use("engine") as first, database.sole_use("engine") as second:
        assert (first, second) == (True, False)
    async with database.sole_use("engine") as third:
        assert third


async def test_a_later_format_is_left_alone(settings, database):
    await database.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StartError, match="later Tailrace"):
        async with open_database(settings, SCHEMA):
            pass


class Writer:
    def __init__(self, run_id, sequence, **more):
        self.rows = {journal: [{"run_id": run_id, "sequence": sequence, "entries": b"[]"}]}
        self.rows |= {SCHEMA.metadata.tables[name]: rows for name, rows in more.items()}

    def take(self):
        return self.rows

    def committed(self):
        self.fate = "committed"

    def fenced(self):
        self.fate = "fenced"

    def lost(self, refusal):
        self.fate = "lost"

    def broke(self):
        self.fate = "broke"


async def test_a_stale_write_drops_its_own_run_and_not_its_batch(database):
    committer = Committer(database)
    stale, placeless = Writer("taken", 0), Writer("late", 0, places=[{"id": "lapsed"}])
    for batch in [Writer("taken", 0)], (writers := [Writer("a", 0), stale, Writer("b", 0), placeless, Writer("c", 0)]):
        for writer in batch:
            committer.request(writer)
        await committer.drain()
    assert [writer.fate for writer in writers] == ["committed", "fenced", "committed", "fenced", "committed"]
    assert sorted(row.run_id for row in await database.read(select(journal))) == ["a", "b", "c", "taken"]


async def test_a_run_that_cannot_be_stored_or_told_harms_no_other_in_its_batch(database):
    committer, writers = Committer(database), [Writer("deaf", 0), Writer("a", 0), Writer("huge", 2**70), Writer("b", 0)]
    writers[0].committed = lambda: 1 / 0
    for writer in writers:
        committer.request(writer)
    await committer.drain()
    assert [writer.fate for writer in writers] == ["broke", "committed", "lost", "committed"]


def test_another_key_is_named_as_the_cause():
    sealed = Vault("one").pack(b"{}", seal=True)
    assert Vault("one").unpack(sealed) == b"{}"
    with pytest.raises(Refusal, match="another key"):
        Vault("two").unpack(sealed)


LARGE = ["x" * LARGE_BYTES, list(range(LARGE_BYTES))]
values = st.dictionaries(st.text(max_size=2), st.sampled_from([None, 2.0, 10**30, "é", {"k": []}, *LARGE]), max_size=3)
entries = st.builds(Attempted, st.just(1.5), st.just(("n", (0,))), st.builds(Outcome, values, values)) | st.builds(
    Begun, st.just(0.5), values, values, values, st.just("start")
)


@given(st.lists(st.lists(entries, max_size=3), max_size=3))
def test_entries_come_back_as_they_were_with_large_values_stored_once(batches):
    stored, reader, writer = [], Codec(), Codec()
    for index, batch in enumerate(batches):
        if index % 2:
            writer = Codec()  # As after a recovery, which has only read what came before.
            for earlier in stored:
                writer.decode(earlier)
        stored.append(writer.encode(batch))
    assert repr([reader.decode(batch) for batch in stored]) == repr(batches)
    assert b"".join(stored).count(LARGE[0].encode()) <= 1
