"""The record of a site's catalogues, by which a process knows which ones it lacks."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, insert

from broker.context.catalog import Role
from broker.store.database import Connection
from broker.store.tables import metadata, objects

catalogs = Table(
    "catalogs",
    metadata,
    Column("key", Text, primary_key=True),  # the name in lower case
    Column("is_default", Boolean, primary_key=True),
    Column("name", Text, nullable=False),
    Column("roles", ARRAY(Text), nullable=False),
    Column("edition", BigInteger, nullable=False),
    Column("checksum", Text),
    Column("is_removed", Boolean, nullable=False),
)
c = catalogs.c
_READ = sa.select(catalogs).order_by(c.is_default, c.key)

Key = tuple[str, bool]

# The upgrade that made this table knew catalogues only by their stored matches. It gave them this
# edition, and these names where the matches didn't tell.
UNKNOWN_EDITION = 0
STAND_INS = {"tns": Role.TNS, "hosts": Role.HOST}


@dataclass(frozen=True)
class Record:
    name: str
    is_default: bool
    roles: tuple[Role, ...]
    edition: int  # a later one is greater
    checksum: str | None
    is_removed: bool = False  # this edition and all earlier ones

    @property
    def key(self) -> Key:
        return self.name.lower(), self.is_default


def read(connection: Connection) -> dict[Key, Record]:
    rows = connection.execute(_READ)
    return {
        (row.key, row.is_default): Record(
            row.name,
            row.is_default,
            tuple(Role[role] for role in row.roles),
            row.edition,
            row.checksum,
            row.is_removed,
        )
        for row in rows
    }


def write(connection: Connection, records: Iterable[Record]) -> None:
    """Each takes the place of an earlier edition, and a removal also that of the same one."""
    for record in sorted(records, key=lambda record: record.key):  # so that nobody deadlocks
        values = asdict(record) | {"roles": [role.name for role in record.roles]}
        is_older = c.edition <= record.edition if record.is_removed else c.edition < record.edition
        connection.execute(
            insert(catalogs)
            .values(key=record.key[0], **values)
            .on_conflict_do_update(
                index_elements=[c.key, c.is_default], set_=values, where=is_older
            )
        )


def restore_defaults(connection: Connection) -> list[str]:
    """Forget that they were removed. Returns their names."""
    forgotten = catalogs.delete().where(c.is_default, c.is_removed).returning(c.name)
    return sorted(connection.scalars(forgotten))


def knows_tns(connection: Connection) -> bool:
    """Whether the site has a list from TNS, or any object with a TNS name or type."""
    has_list = sa.exists().where(c.roles.contains([Role.TNS.name]), ~c.is_removed)
    has_object = sa.exists().where(objects.c.tns_status != "none")
    return bool(connection.scalar(sa.select(has_list | has_object)))
