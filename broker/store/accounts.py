"""Users, their sessions and tokens, and failed logins. Secrets come here only as hashes."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert

from broker.store.advisory import Advisory
from broker.store.database import Connection
from broker.store.user_tables import (
    failed_logins,
    known_browsers,
    sessions,
    site_keys,
    tokens,
    users,
)

_COOKIE_KEY = "cookies"
_USE_NOTED_EVERY = timedelta(minutes=1)


class User(NamedTuple):
    name: str
    added_at: datetime
    sessions: int
    tokens: int


class Token(NamedTuple):
    user: str
    label: str
    can_write: bool
    made_at: datetime
    used_at: datetime | None


class Failures(NamedTuple):
    of_name: int
    of_address: int
    of_both: int


_TOKEN = tokens.c["user_name", "label", "can_write", "made_at", "used_at"]


def _text(connection: Connection, query: sa.Select[Any]) -> str | None:
    found: str | None = connection.scalar(query)
    return found


def add_user(connection: Connection, name: str, password_hash: str) -> bool:
    """False if the name is taken."""
    query = insert(users).values(name=name, password_hash=password_hash).on_conflict_do_nothing()
    return connection.scalar(query.returning(users.c.name)) is not None


def remove_user(connection: Connection, name: str) -> None:
    connection.execute(users.delete().where(users.c.name == name))


def all_users(connection: Connection) -> list[User]:
    def count(table: sa.Table, *tests: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
        own = table.c.user_name == users.c.name
        return sa.select(func.count()).where(own, *tests).scalar_subquery()

    n_sessions = count(sessions, sessions.c.ends_at > func.now())
    query = sa.select(users.c.name, users.c.added_at, n_sessions, count(tokens))
    return [User(*row) for row in connection.execute(query.order_by(users.c.name))]


def has_users(connection: Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().select_from(users))))


def password_hash(connection: Connection, name: str) -> str | None:
    """It stays as it is until the transaction ends."""
    query = sa.select(users.c.password_hash).where(users.c.name == name)
    return _text(connection, query.with_for_update(key_share=True))


def set_password_hash(connection: Connection, name: str, new: str) -> None:
    connection.execute(users.update().where(users.c.name == name).values(password_hash=new))
    for table in (sessions, known_browsers):
        connection.execute(table.delete().where(table.c.user_name == name))


def cookie_key(connection: Connection) -> str | None:
    return _text(connection, sa.select(site_keys.c.key).where(site_keys.c.name == _COOKIE_KEY))


def offer_cookie_key(connection: Connection, key: str) -> str:
    """The first offer is kept, so that all of a site's servers sign alike."""
    connection.execute(insert(site_keys).values(name=_COOKIE_KEY, key=key).on_conflict_do_nothing())
    return cookie_key(connection) or key


def start_session(connection: Connection, name: str, digest: str, lasts: timedelta) -> None:
    connection.execute(sessions.delete().where(sessions.c.ends_at < func.now()))
    connection.execute(
        sessions.insert().values(digest=digest, user_name=name, ends_at=func.now() + lasts)
    )


def user_of_session(connection: Connection, digest: str) -> str | None:
    is_running = (sessions.c.digest == digest) & (sessions.c.ends_at > func.now())
    return _text(connection, sa.select(sessions.c.user_name).where(is_running))


def end_session(connection: Connection, digest: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == digest))


def remember_browser(connection: Connection, name: str, digest: str, lasts: timedelta) -> None:
    end = {"ends_at": func.now() + lasts}
    connection.execute(known_browsers.delete().where(known_browsers.c.ends_at < func.now()))
    new = insert(known_browsers).values(digest=digest, user_name=name, **end)
    connection.execute(new.on_conflict_do_update(constraint=known_browsers.primary_key, set_=end))


def knows_browser(connection: Connection, name: str, digest: str) -> bool:
    known = known_browsers.c
    tests = known.digest == digest, known.user_name == name, known.ends_at > func.now()
    return bool(connection.scalar(sa.select(sa.exists().where(*tests))))


def add_token(connection: Connection, name: str, label: str, digest: str, can_write: bool) -> bool:
    """False if the user has a token with that label."""
    query = insert(tokens).values(user_name=name, label=label, digest=digest, can_write=can_write)
    return connection.scalar(query.on_conflict_do_nothing().returning(tokens.c.label)) is not None


def remove_token(connection: Connection, name: str, label: str) -> bool:
    query = tokens.delete().where(tokens.c.user_name == name, tokens.c.label == label)
    return bool(connection.execute(query).rowcount)


def all_tokens(connection: Connection) -> list[Token]:
    query = sa.select(*_TOKEN).order_by(tokens.c.user_name, tokens.c.label)
    return [Token(*row) for row in connection.execute(query)]


def use_token(connection: Connection, digest: str) -> Token | None:
    is_it, used_at = tokens.c.digest == digest, tokens.c.used_at
    is_stale = used_at.is_(None) | (used_at < func.now() - _USE_NOTED_EVERY)
    connection.execute(tokens.update().where(is_it, is_stale).values(used_at=func.now()))
    row = connection.execute(sa.select(*_TOKEN).where(is_it)).first()
    return Token(*row) if row else None


def failures(connection: Connection, name_digest: str, address: str, within: timedelta) -> Failures:
    """Nobody else counts until the transaction ends, so guesses made at once are all counted."""
    connection.execute(sa.select(func.pg_advisory_xact_lock(Advisory.LOGINS.value)))
    connection.execute(failed_logins.delete().where(failed_logins.c.at < func.now() - within))
    of_name = failed_logins.c.name_digest == name_digest
    of_address = failed_logins.c.address == address
    counts = (func.count().filter(test) for test in (of_name, of_address, of_name & of_address))
    return Failures._make(connection.execute(sa.select(*counts)).one())


def note_failure(connection: Connection, name_digest: str, address: str) -> None:
    connection.execute(failed_logins.insert().values(name_digest=name_digest, address=address))


def forget_failures(connection: Connection, name_digest: str, address: str | None = None) -> None:
    query = failed_logins.delete().where(failed_logins.c.name_digest == name_digest)
    connection.execute(
        query if address is None else query.where(failed_logins.c.address == address)
    )
