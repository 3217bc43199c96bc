"""An index of the few runs that are paused, or that did not simply succeed."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    condition = sa.text("status NOT IN ('running', 'queued', 'succeeded')")
    op.create_index(
        "runs_unusual", "runs", ["id", "status", "app_id"], sqlite_where=condition, postgresql_where=condition
    )
