"""Links that can be undone, redshifts that are set aside, and Rubin's missing forced fluxes."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE objects
            ADD joined_with text[] NOT NULL DEFAULT '{}',
            ADD redshift_set_aside text;
        CREATE INDEX objects_linked ON objects (survey) WHERE other_ids != '{}'::text[];

        -- `join` left only this trace: it gave each of the object's ids a user's data.
        UPDATE objects one SET joined_with = ARRAY(
            SELECT name FROM unnest(one.other_ids) AS name JOIN objects other
                ON other.survey = split_part(name, ':', 1)
                AND other.object_id = substr(name, strpos(name, ':') + 1)
            WHERE other.has_user_data ORDER BY name
        )
        WHERE other_ids != '{}'::text[] AND has_user_data;

        -- Answering these again parts the ids that are two sources.
        INSERT INTO to_revise SELECT id FROM objects WHERE other_ids != '{}'::text[] AND is_listed
        ON CONFLICT DO NOTHING
    """)
    # A point is its time, wavelength, flux, error and state, which is 0 if forced and 2 if flagged.
    op.execute("""
        WITH mended AS (
            SELECT object, part, array_agg(
                ARRAY[p[i][1], p[i][2], p[i][3], p[i][4], p[i][5] + 2 * is_missing::int] ORDER BY i
            ) AS points
            FROM light_curves JOIN objects ON objects.id = object,
                -- Fetches the array once, and not for each subscript.
                LATERAL (SELECT points[:] AS p WHERE 0 = ANY(points[:][3:3]) OFFSET 0) AS whole,
                generate_subscripts(p, 1) AS i,
                LATERAL (SELECT p[i][3] = 0 AND p[i][5] = 0 AS is_missing) AS judged
            WHERE survey = 'rubin'
            GROUP BY object, part HAVING bool_or(is_missing)
        ), changed AS (
            UPDATE light_curves SET points = mended.points FROM mended
            WHERE (light_curves.object, light_curves.part) = (mended.object, mended.part)
            RETURNING light_curves.object
        )
        INSERT INTO to_revise SELECT DISTINCT object FROM changed ON CONFLICT DO NOTHING
    """)
