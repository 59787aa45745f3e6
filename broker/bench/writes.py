"""What Postgres writes for an alert of an object that it already has."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import sqlalchemy as sa

from broker.alerts.alert import Alert
from broker.alerts.received import Received
from broker.base.arrays import Array
from broker.bench import night
from broker.bench.measure import Measure, ratios
from broker.context.record import Context
from broker.local.postgres import Postgres
from broker.service.connect import open_database
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import outbox

N_OBJECTS = 100
N_ALERTS = 16  # of each, one to a batch: enough for its small parts to be joined twice over
USUAL_POINTS, MANY_POINTS = 300, 10_000


def disk_and_log_kb(settings: Settings) -> Array:
    query = sa.text("SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'")
    with closing(open_database(settings)) as database, database.reading() as connection:
        return np.array([int(n_bytes) / 1e3 for n_bytes in connection.execute(query).one()])


def store(pipeline: Pipeline, alerts: Iterable[Alert]) -> None:
    """As a worker does, but for Kafka."""
    with pipeline.database.writing() as connection:
        ingest(connection, [Received([alert]) for alert in alerts], pipeline)
    outbox.publish(pipeline.database, lambda messages: [None] * len(messages))


def _alert(seen: night.Thing, visit: int) -> Alert:
    curve = seen.curve[: visit + 1]
    mjd, wavelength, flux, err, _ = (float(column[-1]) for column in curve.columns)
    context = Context.of(ra=seen.ra, dec=seen.dec, real_bogus=0.9, n_times_seen=len(curve))
    name, number = str(2**57 + seen.number), 2**57 + visit
    return Alert("rubin", name, number, number, mjd, wavelength, flux, err, curve, context)


def _per_alert_kb(postgres: Postgres, n_points: int) -> Array:
    visits = np.arange(n_points + N_ALERTS)
    # Ten nights of history keep the fits short. What is written does not depend on that.
    mjd = night.TONIGHT_MJD + visits // (n_points // 10) + visits % (n_points // 10) * 1e-4
    things = [night.thing(number, mjd, n_points) for number in range(N_OBJECTS)]
    pipeline = Pipeline(Settings(database_url=postgres.new_database()), create=True)
    with closing(pipeline.database):
        pipeline.prepare()
        store(pipeline, (_alert(one, n_points - 1) for one in things))
        before = disk_and_log_kb(pipeline.settings)
        for visit in visits[n_points:].tolist():
            store(pipeline, (_alert(one, visit) for one in things))
    return np.asarray((disk_and_log_kb(pipeline.settings) - before) / (N_OBJECTS * N_ALERTS))


def run(postgres: Postgres) -> Iterator[Measure]:
    usual, many = (_per_alert_kb(postgres, n) for n in (USUAL_POINTS, MANY_POINTS))
    names = {"database growth": 2, "write-ahead log": 3}
    for (name, target), kb, more in zip(names.items(), usual, many, strict=True):
        yield Measure(f"{name} per alert at {USUAL_POINTS} sources", [kb], "kB", at_most=target)
        yield Measure(f"… at {MANY_POINTS:,} points, of that", ratios([more], [kb]), "×", at_most=2)
