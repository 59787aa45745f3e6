"""The stored sky maps. One that has ended keeps its row, so that a late notice cannot revive it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sa
from cachetools import LRUCache, cached
from sqlalchemy.dialects.postgresql import insert

from broker.base.errors import FluxbrokerError, Outage
from broker.context.skymap import SkyMap
from broker.objects.events import Event
from broker.objects.map_choice import ANY_MOCK, MAP_NAME, MapChoice
from broker.store.advisory import Advisory
from broker.store.database import Connection
from broker.store.tables import skymaps

RECENT = timedelta(days=30)  # since a map was stored, for it to be among `any`
MOCKS_KEPT = timedelta(days=1)  # one comes each hour
CACHE_BYTES = 128 * 2**20  # of tiles, in each process

ACTIVE, RETRACTED, REMOVED = "active", "retracted", "removed"
BY_HAND = "by hand"  # in place of a notice's type

Stored = sa.Row[Any]  # a map's row, without its tiles

c = skymaps.c
_LIGHT = sa.select(*(column for column in c if column is not c.tiles))
_ENDED = {"tiles": None, "digest": None}


class NoSuchMap(FluxbrokerError):
    pass


def _is_called(name: str) -> sa.ColumnElement[bool]:
    return c.key == name.lower() if MAP_NAME.fullmatch(name) else sa.false()


@cached(LRUCache(CACHE_BYTES, lambda sky: sky.tiles.nbytes), lambda _, digest: digest, lock=Lock())
def _sky(connection: Connection, digest: str) -> SkyMap:
    query = sa.select(c.tiles).where(c.digest == digest).limit(1)
    if (tiles := connection.scalar(query)) is None:
        raise Outage("the sky map is being replaced")
    return SkyMap.from_bytes(tiles)


def event_of(connection: Connection, row: Stored) -> Event:
    sky = _sky(connection, row.digest)
    return Event(row.name, row.event_mjd, sky, row.is_mock, row.is_significant, row.neutron_star)


def rows(connection: Connection, limit: int | None = None) -> list[Stored]:
    """The latest event first."""
    query = _LIGHT.where(c.state != REMOVED).order_by(c.event_mjd.desc().nulls_last(), c.key)
    return list(connection.execute(query.limit(limit)))


def events(connection: Connection, choice: MapChoice) -> list[Event]:
    """Those that are asked for. Raises if one is named, and is not there."""
    if isinstance(choice.skymap, Path):
        return [choice.event_in_file]
    name = str(choice.skymap)
    if choice.names_many_maps:
        query = _LIGHT.where(c.state == ACTIVE, c.stored_at > sa.func.now() - RECENT)
        query = query.where(c.is_significant, c.is_mock == (name.lower() == ANY_MOCK))
        found = list(connection.execute(query.order_by(c.key)))
    else:
        found = [_active_row(connection, name)]
    least = choice.min_neutron_star or 0
    wanted = (row for row in found if row.neutron_star is None or row.neutron_star >= least)
    stored = (event_of(connection, row) for row in wanted)
    return [replace(event, mjd=choice.event_time or event.mjd) for event in stored]


def _active_row(connection: Connection, name: str) -> Stored:
    row = connection.execute(_LIGHT.where(_is_called(name))).first()
    if row is None or row.state == REMOVED:
        raise NoSuchMap(f"skymap: no map called {name[:60]!r} is stored")
    if row.state == RETRACTED:
        raise NoSuchMap(f"skymap: {row.name} has been retracted")
    return row


def keep_unchanged(connection: Connection, choices: Iterable[MapChoice]) -> None:
    """If any of these needs the stored maps, none changes until this transaction ends.

    So the search that follows a change sees every object that was tested before it.
    """
    if any(isinstance(choice.skymap, str) for choice in choices):
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(Advisory.SKY_MAPS.value)))


def of_filters(connection: Connection, filters: Mapping[str, MapChoice]) -> dict[str, list[Event]]:
    """By the filter's name. A filter may name a map that is not stored yet."""
    keep_unchanged(connection, filters.values())
    return {name: events_if_any(connection, rule) for name, rule in filters.items()}


def events_if_any(connection: Connection, choice: MapChoice) -> list[Event]:
    try:
        return events(connection, choice) if choice.skymap else []
    except NoSuchMap:
        return []


def hold(connection: Connection, name: str) -> Stored | None:
    """Before any change. Gives the row as it is. Commit soon: the workers wait for that."""
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(Advisory.SKY_MAPS.value)))
    return connection.execute(_LIGHT.where(_is_called(name))).first()


def _write(connection: Connection, name: str, **values: Any) -> None:
    values |= {"name": name, "stored_at": sa.func.now()}
    new = insert(skymaps).values(key=name.lower(), **values)
    connection.execute(new.on_conflict_do_update(index_elements=[c.key], set_=values))


def put(connection: Connection, event: Event, stage: str, issued_at: datetime) -> None:
    tiles = event.sky.to_bytes()
    _write(
        connection,
        event.name,
        state=ACTIVE,
        stage=stage,
        issued_at=issued_at,
        event_mjd=event.mjd,
        is_mock=event.is_mock,
        is_significant=event.is_significant,
        neutron_star=event.neutron_star,
        digest=hashlib.sha256(tiles).hexdigest(),
        tiles=tiles,
    )


def retract(
    connection: Connection, name: str, stage: str, issued_at: datetime, *, is_mock: bool
) -> None:
    known = {"stage": stage, "issued_at": issued_at, "is_mock": is_mock}
    _write(connection, name, state=RETRACTED, **known, **_ENDED)


def _remove(connection: Connection, *which: sa.ColumnElement[bool]) -> int:
    ended = skymaps.update().where(c.state == ACTIVE, *which).values(state=REMOVED, **_ENDED)
    return connection.execute(ended).rowcount


def remove(connection: Connection, name: str) -> None:
    hold(connection, name)
    _remove(connection, _is_called(_active_row(connection, name).name))


def remove_old_mocks(connection: Connection) -> None:
    """The caller holds the maps."""
    _remove(connection, c.is_mock, c.stored_at < sa.func.now() - MOCKS_KEPT)


def prune(connection: Connection, cutoff: datetime) -> int:
    """Those that notices brought before then. Returns how many."""
    hold(connection, "")
    return _remove(connection, c.stage != BY_HAND, c.stored_at < cutoff)
