"""Each survey's newest alert, to which the ages of its objects count."""

from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.objects.ages import Clock
from broker.store.database import Connection
from broker.store.tables import surveys

_READ = sa.select(surveys.c.name, *surveys.c[Clock._fields]).order_by(surveys.c.name)
_NEW = insert(surveys)
_ADVANCE = _NEW.on_conflict_do_update(
    index_elements=[surveys.c.name],
    set_={name: _NEW.excluded[name] for name in Clock._fields},
    where=sa.tuple_(*_NEW.excluded[Clock._fields]) > sa.tuple_(*surveys.c[Clock._fields]),
)


def read(connection: Connection) -> dict[str, Clock]:
    return {name: Clock(*rest) for name, *rest in connection.execute(_READ)}


def advance(connection: Connection, clocks: Mapping[str, Clock]) -> None:
    """Call this late in a transaction: every worker waits for these few rows."""
    for name, clock in sorted(clocks.items()):
        connection.execute(_ADVANCE, {"name": name, **clock._asdict()})
