"""What people have said. The rows of `objects` have a copy of what stands, for lists to use."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from broker.objects.remarks import Remark, Saying, Standing, standing_of
from broker.store.bulk import id_array
from broker.store.database import Connection
from broker.store.tables import objects, remarks

o, r = objects.c, remarks.c

HAS_ANY = sa.or_(*(o[name].is_not(None) for name in Standing._fields))  # that stands

_COLUMNS = [r[name] if name in r else o[name] for name in Remark._fields]
_READ = sa.select(*_COLUMNS).select_from(remarks.join(objects)).order_by(r.number)


def _read(connection: Connection, query: sa.Select[Any]) -> list[Remark]:
    return [Remark(*map(_in_utc, row)) for row in connection.execute(query)]


def _in_utc(value: Any) -> Any:
    """Postgres gives times in its own zone."""
    return value.astimezone(UTC) if isinstance(value, datetime) else value


def of_ids(connection: Connection, ids: Collection[int]) -> list[Remark]:
    """Oldest first, with those that were undone."""
    return _read(connection, _READ.where(r.object == sa.any_(id_array(ids)))) if ids else []


def everything(connection: Connection) -> list[Remark]:
    return _read(connection, _READ)


def numbered(connection: Connection, number: int) -> Remark | None:
    found = _read(connection, _READ.where(r.number == number))
    return found[0] if found else None


def sent_with(connection: Connection, ids: Collection[int], author: str, key: str) -> list[Remark]:
    """Those that the author sent of an object with this request key."""
    tests = r.object == sa.any_(id_array(ids)), r.author == author, r.request_key == key
    return _read(connection, _READ.where(*tests))


def add(connection: Connection, row_id: int, saying: Saying, author: str, key: str | None) -> int:
    """Returns its number."""
    said = saying.model_dump()
    new = remarks.insert().values(object=row_id, author=author, request_key=key, **said)
    return int(connection.execute(new.returning(r.number)).scalar_one())


def undo(connection: Connection, number: int, author: str) -> None:
    undone = remarks.update().values(undone_by=author, undone_at=sa.func.clock_timestamp())
    connection.execute(undone.where(r.number == number, r.undone_at.is_(None)))


def restate(connection: Connection, ids: Collection[int]) -> None:
    """After a change to the remarks of an object, all of whose ids the caller holds."""
    standing = standing_of(of_ids(connection, ids))
    own = objects.update().where(o.id == sa.any_(id_array(ids)))
    connection.execute(own.values(**standing._asdict(), updated_at=sa.func.now()))
