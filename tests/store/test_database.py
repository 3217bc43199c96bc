import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from tailrace.executions import Outcome
from tailrace_engine.core.entries import Attempted, Begun
from tailrace_engine.store.codec import LARGE_BYTES, Codec
from tailrace_engine.store.schema import SCHEMA
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings
from tailrace_store import Vault, open_database
from tailrace_tools.store.schema import SCHEMA as TOOLS_SCHEMA


@pytest.mark.parametrize("schema", [SCHEMA, TOOLS_SCHEMA])
async def test_the_migrations_give_the_schema_and_commits_are_synced(tmp_path, schema):
    def inspect(connection):
        pragmas = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]
        context = MigrationContext.configure(connection, opts={"version_table": schema.version_table})
        return compare_metadata(context, schema.metadata), pragmas

    async with open_database(Settings(data_dir=tmp_path), schema) as database:
        assert await database.write(inspect) == ([], ["wal", 2])


async def test_one_engine_at_a_time(tmp_path):
    async with (
        open_database(Settings(data_dir=tmp_path), SCHEMA) as database,
        database.sole_use("engine") as first,
        database.sole_use("engine") as second,
    ):
        assert (first, second) == (True, False)


async def test_a_later_format_is_left_alone(tmp_path):
    async with open_database(Settings(data_dir=tmp_path), SCHEMA) as database:
        await database.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StartError, match="later Tailrace"):
        async with open_database(Settings(data_dir=tmp_path), SCHEMA):
            pass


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
    stored, reader = [], Codec()
    for batch in batches:
        writer = Codec()  # As after a recovery, which has only read what came before.
        for earlier in stored:
            writer.decode(earlier)
        stored.append(writer.encode(batch))
    assert repr([reader.decode(batch) for batch in stored]) == repr(batches)
    assert b"".join(stored).count(LARGE[0].encode()) <= 1
