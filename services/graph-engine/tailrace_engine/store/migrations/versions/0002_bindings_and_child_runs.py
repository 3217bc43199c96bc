"""The bindings of versions, the parents of runs, and keys for knowledge bases."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    is_child = sa.text("parent_id != ''")
    op.add_column("versions", sa.Column("bindings", sa.LargeBinary))
    op.add_column("runs", sa.Column("parent_id", sa.Text, nullable=False, server_default=""))
    op.create_index("runs_by_parent", "runs", ["parent_id"], sqlite_where=is_child, postgresql_where=is_child)
    op.create_table(
        "knowledge_keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("prefix", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.UniqueConstraint("digest", name="knowledge_keys_by_digest"),
    )
