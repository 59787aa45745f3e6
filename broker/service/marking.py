"""Say something of an object, or take it back. It needs no model and no Kafka."""

import getpass
import logging
from collections.abc import Callable, Mapping
from typing import TypeVar

from broker.base.errors import FluxbrokerError
from broker.objects.conflicts import NOTHING_SEEN, Conflict, Seen, overruled, who_said
from broker.objects.filters import Filter
from broker.objects.linking import listed_id
from broker.objects.notices import Owed
from broker.objects.remarks import Remark, Saying, Standing, checked_author
from broker.objects.tracking import Key, Tracked, working_copies
from broker.store import locking, lookup, notices, remarks, skymaps
from broker.store.database import Connection, Database
from broker.store.neighbours import Area, with_neighbours

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_REMARKS = 1_000  # that stand, of one object: each of its alerts reads them
REPLACING = "Of %s, %s. Your remark replaces that, and `unmark` would bring it back."
_HIGHEST_NUMBER = 2**63 - 1


def login_name() -> str:
    """The author, where nobody has logged in on the web."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that runs under a bare number
        raise FluxbrokerError("author: give your name, since this account has none") from None


class Marking:
    def __init__(self, database: Database, filters: Mapping[str, Filter]) -> None:
        self._database, self._filters = database, filters

    def say(
        self,
        name: str,
        saying: Saying,
        author: str,
        *,
        key: str | None = None,
        seen: Seen | None = None,
        if_unmarked: bool = False,
    ) -> Remark:
        """Store a remark. Every page, the API, the command line and Python write through this.

        Args:
            key: The same saying with the same key is a repeat, and gives the first one's remark.
            seen: To replace any other mark, type or redshift raises `Conflict`. Without it, the
                saying replaces whatever holds, and a warning names any colleague who said that.
            if_unmarked: Any mark raises `Conflict`, even one that agrees.
        """
        author = checked_author(author)

        def add(tracked: Tracked) -> int:
            for sent in _sent_with(connection, tracked, author, key):
                if all(getattr(sent, field) == value for field, value in saying):
                    return sent.number
            earlier = tracked.remarks
            if if_unmarked and (marks := [one for one in earlier if one.mark]):
                raise Conflict({"mark": max(marks)}, earlier)
            replaced = overruled(saying, earlier, seen or NOTHING_SEEN)
            if replaced and seen is not None:
                raise Conflict(replaced, earlier)
            if len(earlier) >= MAX_REMARKS:
                raise FluxbrokerError(f"an object takes at most {MAX_REMARKS:,} remarks")
            if theirs := [one for one in replaced.values() if one.author != author]:
                log.warning(REPLACING, tracked.key[1], who_said(theirs))
            return remarks.add(connection, tracked.id, saying, author, key)

        with self._database.writing() as connection:
            number = self._change(connection, lookup.key_of(connection, name), add)
            return _numbered(connection, number)

    def withdraw(self, name: str, author: str, key: str) -> None:
        """Undo what was sent with this key, if anything: the sender may never have had a reply."""

        def undo(tracked: Tracked) -> None:
            for sent in _sent_with(connection, tracked, author, key):
                remarks.undo(connection, sent.number, author)

        with self._database.writing() as connection:
            self._change(connection, lookup.key_of(connection, name), undo)

    def undo(self, number: int, author: str) -> Remark:
        """What was said before it holds again. To undo it a second time changes nothing."""
        author = checked_author(author)
        with self._database.writing() as connection:
            remark = _numbered(connection, number)
            key = remark.survey, remark.object_id
            self._change(connection, key, lambda _: remarks.undo(connection, number, author))
            return _numbered(connection, number)

    def numbered(self, number: int) -> Remark:
        with self._database.reading() as connection:
            return _numbered(connection, number)

    def of(self, name: str) -> list[Remark]:
        """Under any of the object's ids, oldest first, with those that were undone."""
        with self._database.reading() as connection:
            return remarks.of_ids(connection, lookup.rows_of(connection, name))

    def everything(self) -> list[Remark]:
        with self._database.reading() as connection:
            return remarks.everything(connection)

    def _change(self, connection: Connection, key: Key, change: Callable[[Tracked], T]) -> T:
        """With all of the object's ids locked, so that no worker links or saves them meanwhile."""

        def attempt(area: Area) -> T:
            tracked = working_copies(locking.lock(connection, area.keys, least_revision=0)).get(key)
            if tracked is None:
                raise lookup.NotFound(f"{key[1]} has just been pruned")
            result = change(tracked)
            remarks.restate(connection, [one.id for one in tracked.ids])
            self._queue_notices(connection, listed_id(tracked.ids).key)
            return result

        return with_neighbours(connection, {key: []}, attempt)

    def _queue_notices(self, connection: Connection, key: Key) -> None:
        """A filter that asks what people have said must not wait for the object's next alert."""
        rules = {name: rule for name, rule in self._filters.items() if _tells_of_remarks(rule)}
        if not rules or (row := lookup.current_row(connection, key)) is None:
            return
        now_mjd = lookup.time_of(connection, row)
        facts, events = dict(row), skymaps.of_filters(connection, rules)
        passed = [
            name
            for name, rule in rules.items()
            if rule.passes(facts, now_mjd, events.get(name, ()))
        ]
        owed = (Owed(endpoint, name, *key) for name in passed for endpoint in rules[name].notify)
        notices.add(connection, owed, topic=None, state=notices.DUE)


def _sent_with(
    connection: Connection, tracked: Tracked, author: str, key: str | None
) -> list[Remark]:
    ids = [one.id for one in tracked.ids]
    return remarks.sent_with(connection, ids, author, key) if key else []


def _tells_of_remarks(rule: Filter) -> bool:
    asks_for_them = any(test.fact in Standing._fields for test, _ in rule.given)
    uses_their_redshift = rule.max_distance_sigma is not None
    return bool(rule.notify) and (asks_for_them or uses_their_redshift)


def _numbered(connection: Connection, number: int) -> Remark:
    remark = remarks.numbered(connection, number) if 0 < number <= _HIGHEST_NUMBER else None
    if remark is None:
        raise lookup.NotFound(f"there is no remark number {number}")
    return remark
