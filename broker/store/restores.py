"""Keep revisions rising in a database that has gone back in time.

Consumers have seen revisions that a restored database knows nothing of. So from then on, each
object's revisions go on from a number that the clock gives, and that none can have reached.
"""

import logging
import time

import sqlalchemy as sa

from broker.store.database import Connection
from broker.store.tables import marks

log = logging.getLogger(__name__)

_CLOCK_ZERO = 1_735_689_600  # 2025 in Unix time: the seconds since fit Avro's int until 2093
# Postgres numbers a table afresh when it restores a dump, and a database when it copies one.
_IDENTITY: sa.ColumnElement[int] = sa.literal_column("""(
    SELECT (oid::bigint << 31) # 'marks'::regclass::oid::bigint
    FROM pg_database WHERE datname = current_database()
)""")
_LEAST = marks.c.name == "least revision"


def least_revision(connection: Connection) -> int:
    """Each batch looks for itself: its own partitions need not be those that have gone back."""
    moved = marks.update().where(marks.c.name == "identity", marks.c.n != _IDENTITY)
    if connection.execute(moved.values(n=_IDENTITY)).rowcount:
        note_restored(connection)
        log.warning("The database was restored: revisions go on from far higher")
    return int(connection.execute(sa.select(marks.c.n).where(_LEAST)).scalar_one())


def note_restored(connection: Connection) -> None:
    least = sa.func.greatest(marks.c.n, int(time.time()) - _CLOCK_ZERO)
    connection.execute(marks.update().where(_LEAST).values(n=least))
