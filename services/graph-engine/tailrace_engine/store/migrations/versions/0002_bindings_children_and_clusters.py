"""The bindings of versions, the parents of runs, keys for knowledge bases, and what a cluster shares."""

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
    is_in_turn = sa.text("status = 'running' AND conversation_id != ''")
    op.add_column("runs", sa.Column("owner", sa.Text, nullable=False, server_default=""))
    op.create_index("runs_in_turn", "runs", ["conversation_id"], sqlite_where=is_in_turn, postgresql_where=is_in_turn)
    op.create_table(
        "inbox",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("command", sa.LargeBinary, nullable=False),
        sa.Column("applied", sa.Boolean),
    )
    op.create_table(
        "places",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("line", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_index("places_by_line", "places", ["line"])
