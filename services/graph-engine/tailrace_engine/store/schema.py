"""The tables. A change here needs a migration in `migrations/versions`, and a test holds the two together.

Times are seconds since 1970. A column of bytes is sealed by the vault if its app has secrets.
"""

from __future__ import annotations

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from tailrace_store import Schema

metadata = MetaData()
SCHEMA = Schema(metadata, "0005", "tailrace_engine.store.migrations", "tailrace.db", "alembic_version")

# The statuses of a run that has work to do. To callers, both are running.
RUNNABLE = ("running", "queued")

# A query uses a partial index only if it has the same condition, to the letter.
IS_RUNNABLE = text("status IN ('running', 'queued')")
IS_UNUSUAL = text("status NOT IN ('running', 'queued', 'succeeded')")
IS_OPEN = text("state = 'open'")
IS_IN_TURN = text("status = 'running' AND conversation_id != ''")
IS_CHILD = text("parent_id != ''")
IN_CONVERSATION = text("conversation_id != ''")
IS_DERIVED = text("origin_id != ''")
LACKS_SUMMARY = text("failures IS NULL")
_HAS_KEY = text("request_key IS NOT NULL")

apps = Table(
    "apps",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version_id", Text, nullable=False),
    Column("sealed", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("path", Text, nullable=False, server_default=""),
)

versions = Table(
    "versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("app_id", Text, ForeignKey("apps.id"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("source", LargeBinary, nullable=False),
    Column("bindings", LargeBinary),
    UniqueConstraint("app_id", "number", name="versions_by_app"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("app_id", Text, ForeignKey("apps.id"), nullable=False),
    Column("digest", Text, nullable=False),
    Column("prefix", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    UniqueConstraint("digest", name="api_keys_by_digest"),
)

# For the routes of knowledge bases.
knowledge_keys = Table(
    "knowledge_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("prefix", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    UniqueConstraint("digest", name="knowledge_keys_by_digest"),
)

# To find and add up runs. Their state is the journal.
runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("app_id", Text, nullable=False),
    Column("version_id", Text, nullable=False),
    Column("end_user", Text, nullable=False),
    Column("conversation_id", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("finished_at", Double),
    Column("steps", Integer, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("nanodollars", BigInteger, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("request_key", Text),
    Column("request_content", Text),
    Column("parent_id", Text, nullable=False, server_default=""),
    Column("owner", Text, nullable=False, server_default=""),  # The engine of a cluster that last had it.
    Column("end_user_id", Text, nullable=False, server_default=""),
    # The summary, for the log. It is null in a run of an earlier format, until `backfill.py` gets there.
    Column("failures", Integer),
    Column("error", LargeBinary),
    Column("started_by", Text),
    Column("words", Text),
    Column("sealed_words", LargeBinary),
    Index("runs_by_parent", "parent_id", sqlite_where=IS_CHILD, postgresql_where=IS_CHILD),
    # The log's filters read this alone. An index that began with the user would cost each run a page of its commit.
    Index("runs_by_app", "app_id", "id", "status", "end_user_id"),
    Index("runs_by_conversation", "conversation_id", sqlite_where=IN_CONVERSATION, postgresql_where=IN_CONVERSATION),
    Index("runs_lacking_summary", "id", sqlite_where=LACKS_SUMMARY, postgresql_where=LACKS_SUMMARY),
    Index("runs_by_key", "request_key", unique=True, sqlite_where=_HAS_KEY, postgresql_where=_HAS_KEY),
    Index("runs_runnable", "id", sqlite_where=IS_RUNNABLE, postgresql_where=IS_RUNNABLE),
    Index("runs_unusual", "id", "status", "app_id", sqlite_where=IS_UNUSUAL, postgresql_where=IS_UNUSUAL),
    Index("runs_in_turn", "conversation_id", sqlite_where=IS_IN_TURN, postgresql_where=IS_IN_TURN),
)

SUMMARY = ("failures", "error", "started_by", "words", "sealed_words")

# A row is the entries that one commit took from one run. The key fences out a second writer.
journal = Table(
    "journal",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("sequence", Integer, primary_key=True, autoincrement=False),
    Column("entries", LargeBinary, nullable=False),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("app_id", Text, nullable=False),
    Column("end_user", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("turns", Integer, nullable=False),
    Column("variables", LargeBinary, nullable=False),
    Column("name", LargeBinary),
    # The run that it is a fork of, or that called its app as a tool. Its user did not start it, and is not shown it.
    Column("origin_id", Text, nullable=False, server_default=""),
    Index("conversations_by_user", "app_id", "end_user", "updated_at", "id", "created_at", "origin_id"),
    Index("conversations_by_origin", "origin_id", sqlite_where=IS_DERIVED, postgresql_where=IS_DERIVED),
)

messages = Table(
    "messages",
    metadata,
    Column("conversation_id", Text, primary_key=True),
    Column("turn", Integer, primary_key=True, autoincrement=False),
    Column("run_id", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
    # What only people read. It is apart, so that a model's memory is no dearer for it.
    Column("details", LargeBinary),
    Index("messages_by_run", "run_id"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("message_id", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("app_id", Text, nullable=False),
    Column("conversation_id", Text, nullable=False),
    Column("end_user_id", Text, nullable=False),
    Column("rating", Text, nullable=False),
    Column("comment", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("feedback_by_app", "app_id", "created_at"),
    Index("feedback_by_conversation", "conversation_id"),
)

# Those who have uploaded a file or given feedback. The others are found by their runs.
end_users = Table(
    "end_users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("app_id", Text, nullable=False),
    Column("end_user", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

# For quotas: what an app spent on a day outside any run, or in runs that were deleted with their conversation.
expenses = Table(
    "expenses",
    metadata,
    Column("app_id", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("tokens", BigInteger, nullable=False),
    Column("nanodollars", BigInteger, nullable=False),
)

forms = Table(
    "forms",
    metadata,
    Column("token", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("app_id", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("form", LargeBinary, nullable=False),
    Index("forms_by_run", "run_id"),
    Index("forms_open", "expires_at", sqlite_where=IS_OPEN, postgresql_where=IS_OPEN),
)

# In a cluster: commands for runs that another engine has. `applied` is null until it has decided.
inbox = Table(
    "inbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("command", LargeBinary, nullable=False),
    Column("applied", Boolean),
)

# In a cluster: who waits for the turn of a conversation, or has it and is not yet a running run.
places = Table(
    "places",
    metadata,
    Column("id", Text, primary_key=True),
    Column("line", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("expires_at", Double, nullable=False),
    Index("places_by_line", "line"),
)

schedules = Table(
    "schedules",
    metadata,
    Column("app_id", Text, ForeignKey("apps.id"), primary_key=True),
    Column("node_id", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
)
