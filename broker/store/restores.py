"""Keep revisions rising in a database that has gone back in time.

Consumers have seen revisions that a restored database knows nothing of. So from then on, each
object's revisions go on from a number that the clock gives. Only soon after another restore can an
object have got ahead of the clock, and then the newest published messages show how far.
"""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa

from broker.store.database import Connection
from broker.store.tables import counters

log = logging.getLogger(__name__)

# Gives the highest revision that was lately sent.
HighestPublished = Callable[[], int]

EARLIER_NAME = "marks"  # of `counters`, in the backups of releases 0.2.0 and 0.3.0
_CLOCK_ZERO = 1_735_689_600  # 2025 in Unix time: the seconds since fit Avro's int until 2093
# Postgres numbers a table afresh when it restores a dump, and a database when it copies one.
_IDENTITY = """(
    SELECT (oid::bigint << 31) # 'counters'::regclass::oid::bigint
    FROM pg_database WHERE datname = current_database()
)"""
_NOTICE = sa.text(
    f"UPDATE counters SET n = {_IDENTITY} WHERE name = 'identity' AND n != {_IDENTITY}"
)
_LEAST = counters.c.name == "least revision"
_READ_LEAST = sa.select(counters.c.n).where(_LEAST)


def least_revision(connection: Connection, highest_published: HighestPublished) -> int:
    """Each batch looks for itself: its own partitions need not be those that have gone back."""
    if connection.execute(_NOTICE).rowcount:
        log.warning("The database was restored: revisions go on from far higher")
        published = highest_published()
        least = sa.func.greatest(counters.c.n, int(time.time()) - _CLOCK_ZERO, published)
        connection.execute(counters.update().where(_LEAST).values(n=least))
    return int(connection.execute(_READ_LEAST).scalar_one())


def note_restored(connection: Connection) -> None:
    """For a restore that keeps Postgres's numbers, as one from the write-ahead log does."""
    for table in filter(sa.inspect(connection).has_table, (counters.name, EARLIER_NAME)):
        connection.execute(sa.text(f"UPDATE {table} SET n = 0 WHERE name = 'identity'"))
