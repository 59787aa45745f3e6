"""Connections, transactions, and what Postgres's errors mean for us."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg2
import psycopg2.errors
import sqlalchemy as sa

from broker.base.errors import FluxbrokerError, Outage
from broker.store.heartbeat import BeatingConnection

Connection = sa.Connection

# A frozen worker holds its locks no longer than this. One that is merely slow keeps talking.
STALL_SECONDS = 60.0
QUERY_SECONDS = 20.0

_CONNECT = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "tcp_user_timeout": "60000",
    "application_name": "fluxbroker",
    "client_encoding": "utf8",
}
_SET = sa.text("SELECT set_config(key, value, true) FROM json_each_text(:changes)")
DATABASE_ERRORS = sa.exc.SQLAlchemyError, psycopg2.Error
_PASSING = psycopg2.OperationalError, psycopg2.InterfaceError, psycopg2.InternalError


class QueryTooSlow(FluxbrokerError):
    pass


class Database:
    def __init__(self, url: str, stall_seconds: float = STALL_SECONDS) -> None:
        try:
            parsed = sa.make_url(url.strip())
        except (sa.exc.ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise FluxbrokerError("database_url must be like postgresql://user:password@host/name")
        if "@" in f"{parsed.host}{parsed.database}":
            raise FluxbrokerError("in database_url, write an @ within the password as %40")
        query: dict[str, Any] = {**_CONNECT, **parsed.query}
        self._engine = sa.create_engine(
            parsed.set(drivername="postgresql+psycopg2", query=query),
            connect_args={"connection_factory": BeatingConnection},
            hide_parameters=True,
            pool_pre_ping=True,  # a firewall or a restart may have dropped an idle connection
            pool_timeout=QUERY_SECONDS,
            isolation_level="READ COMMITTED",  # a worker must see what it waited for
        )
        self._snapshots = self._engine.execution_options(isolation_level="REPEATABLE READ")
        self._stall_ms = round(1000 * stall_seconds)

    def libpq_parameters(self) -> dict[str, Any]:
        """What another of Postgres's clients needs to connect, including any password."""
        return dict(self._engine.dialect.create_connect_args(self._engine.url)[1])

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def writing(self, **settings: object) -> Iterator[Connection]:
        """A transaction that lasts through slow work, but ends if this process is frozen."""
        settings["idle_in_transaction_session_timeout"] = self._stall_ms
        with self._transaction(self._engine, **settings) as connection:
            driver = cast(BeatingConnection, connection.connection.dbapi_connection)
            with driver.beating():
                yield connection

    @contextmanager
    def reading(
        self, seconds: float = QUERY_SECONDS, idle_seconds: float = 0
    ) -> Iterator[Connection]:
        """All of its queries see the database as it was at one moment."""
        settings = {"transaction_read_only": "on", "statement_timeout": round(1000 * seconds)}
        if idle_seconds:  # an old snapshot keeps Postgres from clearing up
            settings["idle_in_transaction_session_timeout"] = round(1000 * idle_seconds)
        with self._transaction(self._snapshots, **settings) as connection:
            try:
                yield connection
            except sa.exc.OperationalError as error:
                if isinstance(error.orig, psycopg2.errors.QueryCanceled):
                    raise QueryTooSlow(
                        f"the query ran past the limit of {seconds:g} s: narrow it"
                    ) from None
                raise

    def vacuum(self, table: sa.Table) -> None:
        """It waits for nobody, and nobody for it."""
        alone = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        with self._transaction(alone) as connection:
            connection.execute(sa.text(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {table.name}"))

    @contextmanager
    def _transaction(self, engine: sa.Engine, **settings: object) -> Iterator[Connection]:
        changes = json.dumps({"jit": "off"} | settings)
        try:
            with engine.begin() as connection:
                connection.execute(_SET, {"changes": changes})
                yield connection
        except (sa.exc.DBAPIError, psycopg2.Error) as error:
            cause = getattr(error, "orig", error)
            words = " ".join(str(cause).split("\n")[0].split())
            if isinstance(cause, _PASSING) or type(cause) is psycopg2.DatabaseError:
                self._engine.dispose()  # the other pooled connections are likely dead too
                raise Outage(f"Postgres is unavailable: {words}") from None
            raise FluxbrokerError(f"Postgres refused: {words}") from None
        except sa.exc.TimeoutError:
            raise Outage("Postgres is unavailable: all connections are busy") from None
