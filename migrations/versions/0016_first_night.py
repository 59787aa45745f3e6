"""What tells a supernova from junk on its first night, and how young it is."""

from alembic import op

revision = "0016"
down_revision = "0015"

_NUMBERS = (
    *(f"nearest_{band}_mag" for band in "gri"),
    *(f"template_{band}_njy" for band in "ugrizy"),
    *("extendedness", "motion_arcsec", "asteroid_arcsec"),
    *("exploded_after_mjd", "infancy_mjd"),
)


def upgrade() -> None:
    op.execute(f"ALTER TABLE objects {', '.join(f'ADD {name} float8' for name in _NUMBERS)}")
    # Most objects have one night, and with this default their rows need not be written.
    op.execute("""
        ALTER TABLE objects ADD n_nights integer NOT NULL DEFAULT 1;
        ALTER TABLE objects ALTER n_nights SET DEFAULT 0;

        UPDATE objects SET n_nights = (
            SELECT count(DISTINCT floor(mjd - first_mjd + 0.5)) FROM (
                SELECT p[i][1] AS mjd
                FROM light_curves,
                    -- Fetches the array once, and not for each subscript.
                    LATERAL (SELECT points[:] AS p OFFSET 0) AS whole,
                    generate_subscripts(p, 1) AS i
                WHERE object = objects.id AND p[i][5] IN (1, 3)
                UNION ALL
                SELECT mjd FROM own_points WHERE object = objects.id AND detected
            ) AS detections
        )
        WHERE n_detections = 0 OR last_mjd - first_mjd >= 0.5;

        -- An object with several ids has the nights of them all, once it is answered again.
        INSERT INTO to_revise SELECT id FROM objects WHERE other_ids != '{}'::text[] AND is_listed
        ON CONFLICT DO NOTHING;

        CREATE INDEX objects_infants ON objects (survey, infancy_mjd, id)
        WHERE infancy_mjd IS NOT NULL;
        CREATE INDEX objects_new_candidates ON objects (survey, start_mjd)
        WHERE n_nights = 1 AND supernova_probability >= 0.2::float8
    """)
    op.execute("""
        ALTER TABLE objects ADD kind_asteroid float8;
        ALTER TABLE classifications ADD kind_asteroid float8;
        -- A user's model may have had it as a class, or as a kind of its own.
        UPDATE objects SET more_kinds = nullif(more_kinds - 'asteroid', '{}'), kind_asteroid = (
            SELECT max(value::float8)
            FROM jsonb_each_text(probabilities || coalesce(more_kinds, '{}'))
            WHERE lower(key) = 'asteroid'
        )
        WHERE concat(probabilities, more_kinds) ILIKE '%"asteroid"%';
        CREATE INDEX objects_p_asteroid ON objects (kind_asteroid, id)
        WHERE kind_asteroid >= 0.5::float8
    """)
