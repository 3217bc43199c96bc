"""What the lists of conversations, messages, feedback and runs need.

What takes the encryption key and a replay is left null here. The engine fills it in, with `running/backfill.py`.
"""

import sqlalchemy as sa
from alembic import op

from tailrace_engine.store.end_users import end_user_id

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _runs()
    _conversations()
    op.create_table(
        "feedback",
        sa.Column("message_id", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("app_id", sa.Text, nullable=False),
        sa.Column("conversation_id", sa.Text, nullable=False),
        sa.Column("end_user_id", sa.Text, nullable=False),
        sa.Column("rating", sa.Text, nullable=False),
        sa.Column("comment", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Index("feedback_by_app", "app_id", "created_at"),
        sa.Index("feedback_by_conversation", "conversation_id"),
    )
    op.create_table(
        "end_users",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("app_id", sa.Text, nullable=False),
        sa.Column("end_user", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "expenses",
        sa.Column("app_id", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("nanodollars", sa.BigInteger, nullable=False),
    )


def _runs() -> None:
    op.add_column("runs", sa.Column("end_user_id", sa.Text, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("failures", sa.Integer))
    op.add_column("runs", sa.Column("error", sa.LargeBinary))
    op.add_column("runs", sa.Column("started_by", sa.Text))
    op.add_column("runs", sa.Column("words", sa.Text))
    op.add_column("runs", sa.Column("sealed_words", sa.LargeBinary))
    _fill_end_user_ids(op.get_bind())
    op.drop_index("runs_by_app", "runs")
    op.create_index("runs_by_app", "runs", ["app_id", "id", "status", "end_user_id"])
    _partial_index("runs_by_conversation", "runs", "conversation_id", "conversation_id != ''")
    _partial_index("runs_lacking_summary", "runs", "id", "failures IS NULL")


def _fill_end_user_ids(connection: sa.Connection) -> None:
    following = sa.text("SELECT id, app_id, end_user FROM runs WHERE id > :last ORDER BY id LIMIT 5000")
    fill, last = sa.text("UPDATE runs SET end_user_id = :user WHERE id = :id"), ""
    while rows := connection.execute(following, {"last": last}).all():
        connection.execute(fill, [{"id": id, "user": end_user_id(app_id, user)} for id, app_id, user in rows])
        last = rows[-1].id


def _conversations() -> None:
    op.add_column("conversations", sa.Column("name", sa.LargeBinary))
    op.add_column("conversations", sa.Column("origin_id", sa.Text, nullable=False, server_default=""))
    op.execute(
        "UPDATE conversations SET origin_id = runs.parent_id FROM runs"
        " WHERE runs.conversation_id = conversations.id AND runs.parent_id != ''"
    )
    by_user = ["app_id", "end_user", "updated_at", "id", "created_at", "origin_id"]
    op.create_index("conversations_by_user", "conversations", by_user)
    _partial_index("conversations_by_origin", "conversations", "origin_id", "origin_id != ''")
    op.add_column("messages", sa.Column("details", sa.LargeBinary))
    op.create_index("messages_by_run", "messages", ["run_id"])


def _partial_index(name: str, table: str, column: str, condition: str) -> None:
    op.create_index(name, table, [column], sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))
