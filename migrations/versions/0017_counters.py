"""Name the table of counters for what it holds. Marks are what people give objects."""

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE marks RENAME TO counters;
        ALTER INDEX marks_pkey RENAME TO counters_pkey
    """)
