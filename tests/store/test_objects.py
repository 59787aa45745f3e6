from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from broker.store import answered, tables
from broker.store.bulk import copy_rows
from tests.support import alerts_of, curve_of, store

ROWS_READ = sa.text("""
    SELECT seq_tup_read + pg_stat_get_xact_tuples_returned('classifications_alert'::regclass)
    FROM pg_stat_xact_user_tables WHERE relname = 'classifications'
""")


def test_repeats_are_found_without_reading_all_answers_though_postgres_has_no_statistics(pipeline):
    store(pipeline, [alert for name in range(100) for alert in alerts_of(curve_of(20), str(name))])
    pipeline.database.close()  # a connection's counts may hold its earlier transactions'
    with pipeline.database.writing() as connection:
        ids = connection.scalars(sa.select(tables.objects.c.id)).all()
        asked = [(owner, alert_id) for owner in ids for alert_id in range(20, 25)]
        assert answered.among(connection, asked) == {(owner, 20) for owner in ids}
        assert connection.scalar(ROWS_READ) == len(ids)


def test_copied_rows_keep_nulls_empty_text_and_odd_characters_apart(pipeline):
    time = datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC)
    table = sa.Table(
        "odd",
        sa.MetaData(),
        *(sa.Column(name, sa.Text) for name in ("name", "null", "end", "cause")),
        sa.Column("facts", JSONB),
        sa.Column("time", tables.Time),
    )
    rows = [
        {"name": text, "null": "\\N", "end": "\\.", "cause": cause, "facts": facts, "time": time}
        for text, facts, cause in (('a,"b"\n', None, ""), ("α\t", {"é\\": [1e-300, None]}, None))
    ]
    with pipeline.database.writing() as connection:
        table.create(connection)
        copy_rows(connection, table, [list((row | {"time": -1}).values()) for row in rows])
        assert connection.execute(sa.select(table)).mappings().all() == rows
