"""Forecasts, cutouts, notices, each survey's clock, and the facts that find young objects."""

from alembic import op

revision = "0004"
down_revision = "0003"

_NEWEST, _YOUNGEST = "coalesce(last_mjd, 0::float8)", "coalesce(start_mjd, 0::float8)"
_NOT_OTHER = "WHERE lower(top_class) != 'other'"
_SUPERNOVA = (
    "1::float8 - coalesce((probabilities ->> 'other')::float8, 0::float8 * top_probability)"
)
_INDEXES = {
    "newest": f"(survey, ({_NEWEST}), id)",
    "youngest": f"(survey, ({_YOUNGEST}), id)",
    "class_newest": f"(lower(top_class), survey, ({_NEWEST}), id) {_NOT_OTHER}",
    "class_youngest": f"(lower(top_class), survey, ({_YOUNGEST}), id) {_NOT_OTHER}",
    "non_detection": "(survey, non_detection_mjd, id) WHERE non_detection_mjd IS NOT NULL",
    "rising": "(rise_rate, id) WHERE rise_rate > 0::float8",
    "bluest": "((-colour), id) WHERE colour IS NOT NULL",
    "nearest": "((-redshift), id) WHERE redshift IS NOT NULL",
    "p_supernova": f"(({_SUPERNOVA}), id) WHERE {_SUPERNOVA} >= 0.01::float8",
    "tns": r"(lower(regexp_replace(tns_name, '^\D*', ''))) WHERE tns_name IS NOT NULL",
}


def upgrade() -> None:
    op.execute("""
        DROP INDEX objects_newest, objects_youngest, objects_class_newest, objects_class_youngest;
        ALTER TABLE classifications ADD forecast jsonb;
        ALTER TABLE objects
            ADD start_mjd float8,
            ADD non_detection_mjd float8,
            ADD rise_rate float8,
            ADD colour float8,
            ADD galactic_latitude float8,
            ADD cutouts_mjd float8;
        -- The facts that need the light curve come with an object's next answer.
        UPDATE objects SET
            start_mjd = CASE WHEN first_seen_mjd < first_mjd - 0.5 THEN first_seen_mjd
                ELSE first_mjd END,
            trend = CASE WHEN magnitude IS NOT NULL THEN trend END,
            galactic_latitude = asind(0.9999999999 * (
                cosd("dec") * (-0.8676661490 * cosd(ra) - 0.1980763734 * sind(ra))
                + 0.4559837762 * sind("dec")
            ));

        CREATE TABLE cutouts (
            object bigint PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
            mjd float8 NOT NULL,
            wavelength_aa float8 NOT NULL,
            width integer NOT NULL,
            matrix float8[] NOT NULL,
            centre float8[] NOT NULL,
            science bytea NOT NULL,
            template bytea NOT NULL,
            difference bytea NOT NULL
        );
        -- Noise does not compress.
        ALTER TABLE cutouts ALTER science SET STORAGE EXTERNAL,
            ALTER template SET STORAGE EXTERNAL, ALTER difference SET STORAGE EXTERNAL;

        CREATE TABLE surveys (
            name text PRIMARY KEY,
            is_real boolean NOT NULL,
            mjd float8 NOT NULL,
            sent_ms bigint NOT NULL
        );
        INSERT INTO surveys
            SELECT DISTINCT ON (survey) survey, survey NOT IN ('rubin', 'ztf')
                OR alert_mjd <= 40588 + extract(epoch FROM now()) / 86400, alert_mjd, 0
            FROM objects ORDER BY survey, 2 DESC, alert_mjd DESC;

        CREATE TABLE notices (
            endpoint text,
            filter text,
            survey text,
            object_id text,
            facts jsonb,
            cause text,
            queued_at timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (endpoint, filter, survey, object_id)
        );
        CREATE INDEX notices_waiting ON notices (endpoint, queued_at) WHERE facts IS NOT NULL;

        CREATE STATISTICS objects_class ON (lower(top_class)) FROM objects;
    """)
    for name, definition in _INDEXES.items():
        op.execute(f"CREATE INDEX objects_{name} ON objects {definition}")
    # Not for an empty table, which the planner would then go on taking for tiny.
    op.execute("DO $$ BEGIN IF EXISTS (SELECT FROM objects) THEN ANALYZE objects; END IF; END $$")
