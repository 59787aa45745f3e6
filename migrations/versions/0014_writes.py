"""Keys that make a repeated remark harmless, and the browsers in which each user has logged in."""

from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE remarks ADD request_key text;

        CREATE TABLE known_browsers (
            digest text,
            user_name text REFERENCES users ON DELETE CASCADE,
            ends_at timestamptz NOT NULL,
            PRIMARY KEY (digest, user_name)
        )
    """)
    # A type that came without a redshift used to blank the one before it.
    op.execute("""
        WITH redshifts AS (
            SELECT number, remarks.redshift, survey || ':' || object_id AS name
            FROM remarks JOIN objects ON objects.id = remarks.object
            WHERE remarks.redshift IS NOT NULL AND undone_at IS NULL
        )
        UPDATE objects SET team_redshift = (
            SELECT redshifts.redshift FROM redshifts
            WHERE name = survey || ':' || object_id OR name = ANY(other_ids)
            ORDER BY number DESC LIMIT 1
        )
        WHERE team_type IS NOT NULL AND team_redshift IS NULL
    """)
