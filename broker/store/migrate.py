"""Check and change the version of a database's tables."""

from collections.abc import Collection

import sqlalchemy as sa

from broker.base import resources
from broker.base.errors import FluxbrokerError
from broker.store import tables
from broker.store.advisory import Advisory
from broker.store.database import Connection, Database

HEAD = "0017"  # spelt out, so that a check need not load Alembic; a test keeps it right


def _version(connection: Connection) -> str | None:
    if connection.scalar(sa.select(sa.func.to_regclass("alembic_version"))) is None:
        return None
    return str(connection.scalar(sa.text("SELECT max(version_num) FROM alembic_version")))


def upgrade(database: Database) -> str | None:
    """Bring the tables up to date in one transaction, and return the version that they had."""
    from alembic import command, config, util

    with database.writing() as connection:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(Advisory.MIGRATION.value)))
        encoding = connection.scalar(sa.select(sa.func.current_setting("server_encoding")))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise FluxbrokerError(f"the database's encoding is {encoding}: create one with UTF8")
        before = _version(connection)
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(resources.MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(settings, "head")
        except util.CommandError:
            raise FluxbrokerError(
                f"the database has version {before}, which this release does not know: "
                "it belongs to a newer fluxbroker, or to another program"
            ) from None
    return before


def to_revise(database: Database, limit: int) -> dict[int, tuple[str, str]]:
    """Some of the ids that a migration wants answered again, by their rows: it can run no model."""
    o = tables.objects.c
    query = sa.select(o.id, o.survey, o.object_id).join(tables.to_revise).order_by(o.id)
    with database.reading() as connection:
        rows = connection.execute(query.limit(limit))
        return {row.id: (row.survey, row.object_id) for row in rows}


def note_revised(database: Database, rows: Collection[int]) -> None:
    with database.writing() as connection:
        connection.execute(tables.to_revise.delete().where(tables.to_revise.c.object.in_(rows)))


def check(database: Database, *, create: bool = False) -> None:
    """An empty database may be set up on the spot, but one that holds data is never changed."""
    with database.reading() as connection:
        version = _version(connection)
    if version is None and create:
        upgrade(database)
    elif version is None:
        raise FluxbrokerError(
            "the database has no fluxbroker tables: run `fluxbroker db upgrade`, or start a worker"
        )
    elif version != HEAD:
        raise FluxbrokerError(
            f"the database has version {version}, and this release needs {HEAD}: "
            "run `fluxbroker db upgrade` from the newer of the two releases"
        )
