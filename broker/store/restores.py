"""Keep revisions rising in a database that has gone back in time.

Consumers have seen revisions that a restored database knows nothing of. So from then on, each
object's revisions go on from a number that the clock gives, and that none can have reached.
"""

import logging
import time

import sqlalchemy as sa

from broker.store.database import Connection, Database
from broker.store.tables import marks

log = logging.getLogger(__name__)

_CLOCK_ZERO = 1_735_689_600  # 2025 in Unix time: the seconds since fit Avro's int until 2093
# Postgres numbers a table afresh when it restores a dump.
_TABLE_NUMBER: sa.ColumnElement[int] = sa.literal_column("'marks'::regclass::oid::bigint")
_LEAST = marks.c.name == "least revision"


def least_revision(connection: Connection) -> int:
    return int(connection.execute(sa.select(marks.c.n).where(_LEAST)).scalar_one())


def note_restored(connection: Connection) -> None:
    least = sa.func.greatest(marks.c.n, int(time.time()) - _CLOCK_ZERO)
    connection.execute(marks.update().where(_LEAST).values(n=least))


def check(database: Database) -> None:
    with database.writing() as connection:
        moved = marks.update().where(marks.c.name == "table", marks.c.n != _TABLE_NUMBER)
        if connection.execute(moved.values(n=_TABLE_NUMBER)).rowcount:
            note_restored(connection)
            log.warning("The database was restored from a dump: revisions go on from far higher")
