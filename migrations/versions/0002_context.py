"""Context, flagged points, why an answer is `other`, and lists by one class's probability."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE objects
            ADD redshift_source text,
            ADD mwebv float8,
            ADD real_bogus float8,
            ADD nearest_arcsec float8,
            ADD star_score float8,
            ADD first_seen_mjd float8,
            ADD n_times_seen float8,
            ADD host_name text,
            ADD host_arcsec float8,
            ADD known_kind text,
            ADD known_as text,
            ADD tns_name text,
            ADD tns_type text,
            ADD simulated boolean,
            ADD tns_status text NOT NULL DEFAULT 'none',
            ADD looked_up text[] NOT NULL DEFAULT '{}',
            ADD other_kind text,
            ADD probabilities jsonb;
        ALTER TABLE classifications ADD other_kind text, ADD reason text;

        UPDATE objects SET
            redshift_source = CASE
                WHEN has_user_redshift THEN 'user' WHEN redshift IS NOT NULL THEN 'survey' END,
            simulated = CASE WHEN survey IN ('plasticc', 'elasticc') THEN true END,
            mwebv = CASE WHEN survey = 'plasticc' THEN 0 END,
            probabilities = (
                SELECT c.probabilities FROM classifications c
                WHERE c.object = objects.id AND c.revision = objects.revision
            );
        ALTER TABLE objects DROP has_user_redshift;

        CREATE OR REPLACE VIEW photometry AS
            SELECT survey, object_id, p[i][1] AS mjd, p[i][2] AS wavelength_aa, p[i][3] AS flux_njy,
                p[i][4] AS flux_err_njy, p[i][5] IN (1, 3) AS detected, p[i][5] >= 2 AS flagged
            FROM objects JOIN light_curves ON object = id,
                -- Fetches the array once, and not for each subscript.
                LATERAL (SELECT points[:] AS p OFFSET 0) AS whole,
                generate_subscripts(p, 1) AS i
            WHERE p[i][5] >= 0;
    """)
    for name in ("Ia", "Iax", "Ia-91bg", "Ibc", "II", "SLSN-I"):
        key = f"((probabilities ->> '{name}')::float8)"
        index = "objects_p_" + name.lower().replace("-", "_")
        op.execute(f"CREATE INDEX {index} ON objects ({key}, id) WHERE {key} >= 0.01::float8")
