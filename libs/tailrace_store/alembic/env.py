"""Alembic runs this, with what `migrating.py` hands it."""

from alembic import context

context.configure(**context.config.attributes, render_as_batch=True, transactional_ddl=True)
context.run_migrations()
