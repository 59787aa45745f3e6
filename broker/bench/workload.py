"""What the benchmarks of the whole system share: services, alerts, and a filled database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from broker.alerts.replay import Packet, Replay
from broker.classifier.classes import default_tree
from broker.local.kafka import Kafka
from broker.local.postgres import Postgres
from broker.local.services import scratch_folder
from broker.photometry.curve import LightCurve
from broker.store import migrate
from broker.store.database import Connection, Database
from broker.store.tables import KIND_COLUMNS
from broker.tables.grouping import CurveReader
from broker.tables.metadata import read_contexts
from broker.training.data.download import plasticc_sample


@contextmanager
def own_services() -> Iterator[tuple[Postgres, Kafka, Path]]:
    with (
        scratch_folder() as folder,
        Postgres(folder / "postgres") as postgres,
        Kafka(folder / "kafka") as kafka,
    ):
        yield postgres, kafka, folder


def plasticc_alerts(count: int) -> tuple[list[Packet], dict[str, LightCurve]]:
    """That many alerts, or all 236,880, from a random set of the training set's objects."""
    lightcurves, metadata = plasticc_sample()
    curves, chosen, total = list(CurveReader([lightcurves])), {}, 0
    for index in np.random.default_rng(0).permutation(len(curves)):
        name, chosen[name] = curves[index]
        if (total := total + int(chosen[name].detected.sum())) >= count:
            break
    with Replay(chosen.items(), read_contexts(metadata)) as replay:
        return list(replay)[:count], chosen


# Each a part of `other`. Few objects have much of a kind that is a transient.
_RARE_SHARE, _COMMON_SHARE = "greatest(random(), 0.9) ^ 200", "random() ^ 4"
_KINDS = {
    column: "other * " + (_RARE_SHARE if default_tree().nodes[name].forecast else _COMMON_SHARE)
    for name, column in KIND_COLUMNS.items()
}
_ESTIMATES = "supernova_probability, unusual, z_estimate, z_estimate_err, absolute_magnitude"
_AS_ANSWERED = ", ".join([_ESTIMATES, *_KINDS])
_OBJECTS = sa.text(f"""
    INSERT INTO objects (survey, object_id, ra, dec, revision, top_class, top_probability,
        probabilities, n_detections, first_mjd, last_mjd, band, magnitude, trend, host_name,
        start_mjd, non_detection_mjd, rise_rate, colour, galactic_latitude, redshift,
        {_AS_ANSWERED})
    SELECT CASE WHEN is_ztf THEN 'ztf' ELSE 'rubin' END,
        (170000000000000000 + i * 7919)::text, 360 * random(), asind(2 * random() - 1),
        1, class, p,
        jsonb_build_object('SLSN-I', 0.3 * greatest(random(), 0.1) ^ 50)
            || jsonb_build_object('other', other, class, p),
        1, last - span, last, 'lsstr',
        24.5 + ln(1 - random()), (ARRAY['rising', 'fading', NULL])[1 + i % 3],
        CASE WHEN random() < 0.05 THEN 'PGC' || i END,
        last - span, CASE WHEN random() < 0.3 THEN last - span - 10 * random() END,
        CASE WHEN i % 3 < 2 THEN (1 - 2 * (i % 3)) * 0.5 * random() END, 2 * random() - 0.7,
        asind(2 * random() - 1), CASE WHEN random() < 0.05 THEN 0.2 * random() END,
        1 - other, 0.02 + 0.9 * greatest(random(), 0.5) ^ 30, z, z / 10, -16 - 5 * z,
        {", ".join(_KINDS.values())}
    FROM (
        -- A tenth are ZTF's, whose newest alert is half a year before Rubin's.
        SELECT i, random() AS u, 0.3 + 0.7 * random() AS p, 100 * random() AS span,
            random() AS rest, 0.01 + random() AS distance,
            i % 10 = 0 AS is_ztf,
            60000 + CASE i % 10 WHEN 0 THEN 180 ELSE 365 END * random() AS last
        FROM generate_series(1::bigint, :count) AS i
    ) AS drawn, LATERAL (
        SELECT CASE WHEN u < 0.005 THEN 'SLSN-I' WHEN u < 0.1 THEN 'II' WHEN u < 0.3 THEN 'Ia'
            ELSE 'other' END AS class
    ) AS named, LATERAL (
        SELECT CASE class WHEN 'other' THEN p ELSE (1 - p) * rest END AS other,
            CASE WHEN class != 'other' THEN distance END AS z
    ) AS estimated
""")
_TOTALS = sa.text("""
    INSERT INTO surveys SELECT survey, true, max(last_mjd), 0 FROM objects GROUP BY survey;
    INSERT INTO totals SELECT 'objects:' || top_class, count(*) FROM objects GROUP BY top_class
""")
_ANSWERS = sa.text(f"""
    INSERT INTO classifications (object, revision, classification_id, trigger, is_current, alert_id,
        mjd, status, top_class, top_probability, probabilities, model, model_version, redshift,
        n_points_used, alert_sent_at, classified_at,
        absolute_magnitude_err, absolute_magnitude_basis, {_AS_ANSWERED})
    SELECT id, r, gen_random_uuid(), 'alert', true, r, last_mjd, 'classified', top_class,
        top_probability, probabilities, 'lsst', 'filler', NULL,
        r, now(), now(), 0.2 + 0 * z_estimate, CASE WHEN z_estimate > 0 THEN 'estimate' END,
        {_AS_ANSWERED}
    FROM objects, generate_series(1, revision) AS r
""")
# With only these hex digits, any two bytes are a number of a usual size.
_EMBEDDINGS = sa.text("""
    INSERT INTO embeddings (object, embedding_version, embedding)
    SELECT id, 'filler00',
        decode(translate(md5(id::text) || md5(object_id), '0156789def', '234abc3b3b'), 'hex')
    FROM objects
""")


# For each foreign key and each index that no constraint needs: how to drop it, and to make it.
_KEYS_AND_INDEXES = sa.text("""
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %s ADD CONSTRAINT %I ', conrelid::regclass, conname)
            || pg_get_constraintdef(oid)
    FROM pg_constraint WHERE contype = 'f' AND confrelid = 'objects'::regclass
    UNION ALL
    SELECT format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = 'objects'::regclass AND NOT indisunique
""")


@contextmanager
def _indexing_afterwards(connection: Connection) -> Iterator[None]:
    """That is several times quicker than keeping the indexes up, row by row."""
    statements = connection.execute(_KEYS_AND_INDEXES).all()
    for drop, _ in statements:
        connection.exec_driver_sql(drop)
    yield
    connection.exec_driver_sql("SET LOCAL maintenance_work_mem = '1GB'")
    for _, make in statements:
        connection.exec_driver_sql(make)


def filled_database(postgres: Postgres, count: int) -> str:
    """The URL of a database of made-up objects, each with one answer and no points."""
    url = postgres.new_database()
    with closing(Database(url)) as database:
        migrate.upgrade(database)
        if count:
            with database.writing() as connection, _indexing_afterwards(connection):
                connection.execute(sa.select(sa.func.setseed(0.5)))
                connection.execute(_OBJECTS, {"count": count})
                connection.execute(_ANSWERS)
                connection.execute(_EMBEDDINGS)
                connection.execute(_TOTALS)
            with database.writing() as connection:
                connection.execute(sa.text("COMMIT"))  # VACUUM refuses to run in a transaction
                connection.execute(sa.text("VACUUM ANALYZE"))
                connection.execute(sa.text("CHECKPOINT"))
    return url
