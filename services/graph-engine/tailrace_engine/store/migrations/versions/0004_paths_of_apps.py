"""The path at which an app's file was last applied."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("apps", sa.Column("path", sa.Text, nullable=False, server_default=""))
