import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from tailrace.executions import Outcome
from tailrace_engine.core.entries import Attempted, Begun
from tailrace_engine.store.codec import LARGE_BYTES, Codec
from tailrace_engine.store.database import open_database
from tailrace_engine.store.schema import metadata
from tailrace_engine.store.vault import Vault
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError


async def test_the_migrations_give_the_schema_and_commits_are_synced(tmp_path):
    def inspect(connection):
        pragmas = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]
        return compare_metadata(MigrationContext.configure(connection), metadata), pragmas

    with open_database(tmp_path) as database:
        assert await database.write(inspect) == ([], ["wal", 2])


def test_one_engine_at_a_time(tmp_path):
    with open_database(tmp_path), pytest.raises(StartError, match="Another engine"), open_database(tmp_path):
        pass


def test_a_later_format_is_left_alone(tmp_path):
    with open_database(tmp_path), closing(sqlite3.connect(tmp_path / "tailrace.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartError, match="later Tailrace"), open_database(tmp_path):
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
