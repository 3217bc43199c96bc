"""The tables. A change here needs a migration in `migrations/versions`, and a test holds the two together."""

from sqlalchemy import Column, ForeignKey, LargeBinary, MetaData, Table, Text

from tailrace_store import Schema

metadata = MetaData()
SCHEMA = Schema(metadata, "0001", "tailrace_tools.store.migrations", "tools.db", "tools_version")

# The config and the content are sealed by the vault.
sources = Table(
    "tool_sources",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("config", LargeBinary, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# What plugins keep for themselves. Values are sealed.
plugin_values = Table(
    "plugin_values",
    metadata,
    Column("source", Text, ForeignKey("tool_sources.name", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)
