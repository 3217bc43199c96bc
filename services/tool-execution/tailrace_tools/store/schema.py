"""The tables. A change here needs a migration in `migrations/versions`, and a test holds the two together."""

from sqlalchemy import (
    JSON,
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
)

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

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("permission", Text, nullable=False),
    Column("technique", Text, nullable=False),  # Empty until it is chosen, at the latest with the first document.
    Column("embedding", JSON(none_as_null=True)),
    Column("retrieval", JSON, nullable=False),
    Column("fields", JSON, nullable=False),
    Column("shows_built_in", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),  # Rises with each change, so that a process can tell it is behind.
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    UniqueConstraint("name", name="datasets_by_name"),
)

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), nullable=False),
    Column("position", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("file", JSON, nullable=False),
    Column("rule", JSON, nullable=False),
    Column("form", Text, nullable=False),
    Column("language", Text, nullable=False),
    Column("field_values", JSON, nullable=False),  # By the fields' ids.
    Column("disabled_at", Double),
    Column("archived", Boolean, nullable=False),
    Column("batch", Text, nullable=False),  # Names the last upload.
    Column("shown_batch", Text, nullable=False),  # The last that was indexed to its end, whose chunks are searched.
    Column("status", Text, nullable=False),
    Column("error", Text),
    Column("claim", Text, nullable=False),
    Column("claimed_until", Double),  # Null when there is nothing to index.
    Column("characters", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # The dataset's, when what a search sees of this last changed.
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("started_at", Double),
    Column("split_at", Double),
    Column("completed_at", Double),
    Index("documents_by_name", "dataset_id", "name"),
    Index("documents_by_position", "dataset_id", "position"),
    Index("documents_by_revision", "dataset_id", "revision"),
    Index("documents_by_batch", "batch"),
    Index("documents_by_claim", "claimed_until"),
)

originals = Table(
    "document_originals",
    metadata,
    Column("document_id", Text, ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Segments, and their child chunks. A segment that has children is found only through them, and has no terms.
chunks = Table(
    "chunks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("document_id", Text, ForeignKey("documents.id", ondelete="CASCADE"), nullable=False),
    Column("batch", Text, nullable=False),
    Column("parent_id", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("disabled_at", Double),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("content", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("keywords", JSON, nullable=False),
    Column("terms", LargeBinary),
    Column("vector", LargeBinary),  # Of length 1, in little-endian 32-bit floats.
    Index("chunks_in_order", "document_id", "batch", "parent_id", "position"),
)

tags = Table(
    "tags",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    UniqueConstraint("name", name="tags_by_name"),
)

dataset_tags = Table(
    "dataset_tags",
    metadata,
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("tag_id", Text, ForeignKey("tags.id", ondelete="CASCADE"), primary_key=True),
)
