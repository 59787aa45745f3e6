"""Keep events' sky maps, and tell people of the stored objects that a new one matches."""

import logging
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from broker.alerts.gravitational import RETRACTION, Turn, WaveNotice
from broker.base.errors import FluxbrokerError
from broker.objects.events import Event
from broker.objects.filters import Filter
from broker.objects.map_choice import (
    ANY_EVENT,
    ANY_MOCK,
    MAP_NAME,
    USUAL_LEVEL,
    MapChoice,
    no_time_in,
)
from broker.objects.notices import Owed
from broker.photometry.times import datetime_from_mjd, mjd_from_datetime
from broker.store import map_search, notices, skymaps
from broker.store.database import Database
from broker.tables.skymaps import MapFile

log = logging.getLogger(__name__)

LISTED_MAPS = 100
SEARCH_SECONDS = 600.0
SAME_EVENT_DAYS = 60 / 86_400  # people round an event's time to the minute
LIST_COLUMNS = (
    *("name", "state", "stage", "event_mjd", "square_degrees", "distance_mpc"),
    *("distance_err_mpc", "neutron_star", "is_significant", "is_mock"),
)


def name_for(file_name: str) -> str:
    """What a map is called, unless it is given a name."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", file_name.partition(".")[0]).strip("_-")[:60]


class OtherEvent(FluxbrokerError):
    """The name belongs to another event than the writer meant."""


def _check_same_event(stored: skymaps.Stored | None, event_mjd: float, advice: str) -> None:
    if stored is None or stored.state != skymaps.ACTIVE:
        return
    if abs(stored.event_mjd - event_mjd) > SAME_EVENT_DAYS:
        when = f"{datetime_from_mjd(stored.event_mjd):%Y-%m-%d %H:%M:%S} UTC"
        raise OtherEvent(f"{stored.name} is the map of another event, at {when}: {advice}")


class News(NamedTuple):
    """A notice whose map has been read."""

    notice: WaveNotice
    event: Event | None  # None for a retraction

    @classmethod
    def of(cls, notice: WaveNotice) -> "News":
        if notice.alert_type == RETRACTION:
            return cls(notice, None)
        if (merger := notice.event) is None:
            raise FluxbrokerError("it has no event")
        event = Event(
            name=notice.superevent_id,
            mjd=mjd_from_datetime(merger.time),
            sky=merger.sky(),
            is_mock=notice.is_mock,
            is_significant=merger.significant,
            neutron_star=merger.properties.neutron_star if merger.properties else None,
        )
        return cls(notice.model_copy(update={"event": None}), event)


class SkyMaps:
    def __init__(self, database: Database, filters: Mapping[str, Filter]) -> None:
        self._database, self._filters = database, filters

    def listed(self, limit: int | None = LISTED_MAPS) -> list[dict[str, Any]]:
        """With `LIST_COLUMNS`, and the latest event first. The area is that of the 90% region."""
        found = []
        with self._database.reading() as connection:
            for row in skymaps.rows(connection, limit):
                facts = row._asdict()
                if row.state == skymaps.ACTIVE:
                    facts |= skymaps.event_of(connection, row).facts(USUAL_LEVEL)
                found.append({name: facts.get(name) for name in LIST_COLUMNS})
        return found

    def names(self) -> list[str]:
        """Of those that can be searched."""
        with self._database.reading() as connection:
            rows = skymaps.rows(connection, LISTED_MAPS)
        return [row.name for row in rows if row.state == skymaps.ACTIVE]

    def in_words(self, choice: MapChoice) -> list[str]:
        """A sentence on each event that is asked for."""
        if not choice.skymap:
            return []
        with self._database.reading() as connection:
            events = skymaps.events(connection, choice)
        return [event.in_words(choice.level) for event in events] or ["No stored event qualifies."]

    def add(
        self, name: str, read: MapFile, event_mjd: float | None = None, *, replace: bool = False
    ) -> Event:
        """Store a map in place of the same event's. Another event's gives way only to `replace`."""
        if not MAP_NAME.fullmatch(name) or name.lower() in (ANY_EVENT, ANY_MOCK):
            raise FluxbrokerError(
                f"name: give up to 60 letters, digits, - and _, other than {ANY_EVENT}"
            )
        if (mjd := event_mjd or read.event_mjd) is None:
            raise no_time_in("the map")
        with self._database.writing() as connection:
            before = skymaps.hold(connection, name)
            if not replace:
                _check_same_event(before, mjd, "give this one a name of its own, or ask to replace")
            event = Event(name, mjd, read.sky, is_mock=bool(before and before.is_mock))
            skymaps.put(connection, event, skymaps.BY_HAND, datetime.now(UTC))
        self.announce()
        return event

    def remove(self, name: str, seen_event_mjd: float | None = None) -> None:
        """End a map's search, unless the name has since gone to another event than was seen."""
        with self._database.writing() as connection:
            if seen_event_mjd is not None:
                stored = skymaps.hold(connection, name)
                _check_same_event(stored, seen_event_mjd, "it came after your page was loaded")
            skymaps.remove(connection, name)

    def take(self, news: News) -> None:
        """Store it, unless a later notice of its event is stored. `announce` must follow."""
        notice, event = news
        name, stage, issued_at = notice.superevent_id, notice.alert_type, notice.time_created
        with self._database.writing() as connection:
            before = skymaps.hold(connection, name)
            if before and Turn.of(before.stage, before.issued_at) >= notice.turn:
                return
            if event:
                skymaps.put(connection, event, stage, issued_at)
            else:
                skymaps.retract(connection, name, stage, issued_at, is_mock=notice.is_mock)
            skymaps.remove_old_mocks(connection)
        log.info("%s: %s", stage, event.in_words(USUAL_LEVEL) if event else name)

    def announce(self) -> None:
        """Queue a notice of each stored object that passes a filter on stored maps.

        To do so again tells nobody twice.
        """
        for name, rule in self._filters.items():
            if not (rule.notify and isinstance(rule.skymap, str)):
                continue
            with self._database.reading(SEARCH_SECONDS) as connection:
                has_events = skymaps.events_if_any(connection, rule)
                best_first = map_search.keys(connection, rule) if has_events else []
                owed = [Owed(to, name, *key) for key in best_first for to in rule.notify]
                new = notices.unknown_among(connection, owed)
            for one in new:  # singly, so that they keep this order and no batch waits for them
                with self._database.writing() as connection:
                    notices.add(connection, [one], topic=None, state=notices.DUE)
