"""The tables of the web server's users."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Table, Text

from broker.store.tables import Time, metadata


def _user(*, primary_key: bool = False) -> Column[Any]:
    owner = sa.ForeignKey("users.name", ondelete="CASCADE")
    return Column("user_name", owner, nullable=False, primary_key=primary_key)


def _now(name: str) -> Column[Any]:
    return Column(name, Time, nullable=False, server_default=sa.text("now()"))


def _end() -> Column[Any]:
    return Column("ends_at", Time, nullable=False)


users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text, nullable=False),
    _now("added_at"),
)

# Of a session or a token, only the SHA-256 digest is kept, so a backup lets nobody in.
sessions = Table("sessions", metadata, Column("digest", Text, primary_key=True), _user(), _end())

# Where each user has logged in before. Other people's wrong guesses do not lock these out.
known_browsers = Table(
    "known_browsers",
    metadata,
    Column("digest", Text, primary_key=True),
    _user(primary_key=True),
    _end(),
)

tokens = Table(
    "tokens",
    metadata,
    _user(primary_key=True),
    Column("label", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("can_write", Boolean, nullable=False),
    _now("made_at"),
    Column("used_at", Time),
)

failed_logins = Table(
    "failed_logins",
    metadata,
    Column("id", BigInteger, sa.Identity(), primary_key=True),
    Column("name_digest", Text, nullable=False),
    Column("address", Text, nullable=False),
    _now("at"),
)

site_keys = Table(
    "site_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("key", Text, nullable=False),
)

# The scanning page's cards go by survey:id. A key into `objects` would wait for the workers' locks.
held_cards = Table(
    "held_cards",
    metadata,
    Column("name", Text, primary_key=True),
    Column("session", sa.ForeignKey("sessions.digest", ondelete="CASCADE"), nullable=False),
    _end(),
)

skipped_cards = Table(
    "skipped_cards",
    metadata,
    _user(primary_key=True),
    Column("name", Text, primary_key=True),
    _end(),
)
