"""Light curves in parts, users' points apart, and what a broker must remember over months."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE light_curves
            ADD part integer NOT NULL DEFAULT 0,
            DROP CONSTRAINT light_curves_pkey,
            ADD PRIMARY KEY (object, part);

        CREATE TABLE own_points (
            object bigint REFERENCES objects ON DELETE CASCADE,
            mjd float8,
            wavelength_aa float8,
            flux_njy float8 NOT NULL,
            flux_err_njy float8 NOT NULL,
            detected boolean NOT NULL,
            flagged boolean NOT NULL,
            PRIMARY KEY (object, mjd, wavelength_aa)
        );

        -- Of the rows for one epoch, a user's holds, and otherwise the last one written.
        CREATE OR REPLACE VIEW photometry AS
            SELECT survey, object_id, mjd, wavelength_aa, flux_njy, flux_err_njy,
                state IN (1, 3) AS detected, state >= 2 AS flagged, from_user
            FROM objects, LATERAL (
                SELECT DISTINCT ON (mjd, wavelength_aa) * FROM (
                    SELECT p[i][1] AS mjd, p[i][2] AS wavelength_aa, p[i][3] AS flux_njy,
                        p[i][4] AS flux_err_njy, p[i][5] AS state, false AS from_user, part, i
                    FROM light_curves,
                        -- Fetches the array once, and not for each subscript.
                        LATERAL (SELECT points[:] AS p OFFSET 0) AS whole,
                        generate_subscripts(p, 1) AS i
                    WHERE object = objects.id
                    UNION ALL
                    SELECT mjd, wavelength_aa, flux_njy, flux_err_njy,
                        detected::int + 2 * flagged::int, true, 0, 0
                    FROM own_points WHERE object = objects.id
                ) AS written
                ORDER BY mjd, wavelength_aa, from_user DESC, part DESC, i DESC
            ) AS points
            WHERE state >= 0;

        ALTER TABLE objects
            ADD alert_redshift float8,
            ADD has_merged_points boolean NOT NULL DEFAULT false;
        -- Under a user's redshift, the survey's is that of the last answer before any user's.
        UPDATE objects SET
            has_merged_points = has_user_data,
            alert_redshift = CASE WHEN redshift_source = 'survey' THEN redshift ELSE (
                SELECT c.redshift FROM classifications c
                WHERE c.object = objects.id AND c.redshift IS NOT NULL AND c.revision < (
                    SELECT min(u.revision) FROM classifications u
                    WHERE u.object = objects.id AND u.trigger IN ('user', 'reclassify')
                )
                ORDER BY c.revision DESC LIMIT 1
            ) END
        WHERE has_user_data OR redshift_source = 'survey';

        CREATE TABLE pruned (
            object_id text COLLATE "C",
            survey text,
            revision integer NOT NULL,
            alert_ids bigint[] NOT NULL,
            PRIMARY KEY (object_id, survey)
        );

        CREATE TABLE refused (
            topic text,
            id bigint,
            key text NOT NULL,
            headers text NOT NULL,
            value bytea NOT NULL,
            PRIMARY KEY (topic, id)
        );
        CREATE TABLE refusing_topics (
            topic text PRIMARY KEY,
            cause text NOT NULL,
            n bigint NOT NULL
        );

        CREATE TABLE workers (
            name text PRIMARY KEY,
            setup text NOT NULL,
            seen_at timestamptz NOT NULL DEFAULT now()
        );

        ALTER TABLE positions ADD topic_id text;
        CREATE TABLE marks (name text PRIMARY KEY, n bigint NOT NULL);
        INSERT INTO marks VALUES ('least revision', 0);
        INSERT INTO marks SELECT 'identity', (oid::bigint << 31) # 'marks'::regclass::oid::bigint
            FROM pg_database WHERE datname = current_database();
        INSERT INTO marks SELECT DISTINCT 'group:' || consumer_group, 0 FROM positions;
    """)
    sort_keys = {
        "youngest": "coalesce(first_mjd, 0::float8)",
        "brightest": "-coalesce(magnitude, 999::float8)",
        "probability": "coalesce(top_probability, 0::float8)",
    }
    for name, key in sort_keys.items():
        op.execute(f"""
            DROP INDEX objects_class_{name};
            CREATE INDEX objects_class_{name} ON objects (lower(top_class), ({key}), id)
                WHERE lower(top_class) != 'other'
        """)
