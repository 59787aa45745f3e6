"""The catalogues that a site's answers are matched with, and how this machine's differ.

A catalogue joins the site's record when a process that has it first makes answers. It leaves only
when somebody removes it, and never because a machine lacks it.
"""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from broker.context import library, own
from broker.context.library import Copy
from broker.context.sky import Sky
from broker.context.unchecked import Lacking
from broker.store import catalogs
from broker.store.catalogs import STAND_INS, UNKNOWN_EDITION, Key, Record
from broker.store.database import Connection, Database

log = logging.getLogger(__name__)

# Of this machine's copy. `new` is one that no answer has used yet, and `removed` one that the site
# has given up.
State = Literal["same", "missing", "damaged", "older", "new", "removed"]
SHORTFALLS = ("missing", "damaged", "older")


@dataclass(frozen=True)
class Standing:
    """How this machine stands with one catalogue."""

    name: str
    state: State
    record: Record | None
    copy: Copy | None


class SiteCatalogs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_prepared = False
        self._mending = threading.Thread()
        self.shortfall = ""  # in words, as of the latest `sky`, to follow a worker's other settings

    def sky(self, connection: Connection) -> Sky:
        """It follows the disk and the record, so a running worker gets each day's list from TNS."""
        if not self._is_prepared:
            library.prepare()
            self._is_prepared = True
        library.close_those_that_have_gone()
        copies = library.copies()
        self._mend_defaults(copies)
        standings = _compared(self._updated_record(catalogs.read(connection), copies), copies)
        short = [one for one in standings if one.state in SHORTFALLS]
        self._note(short)
        used = (one.copy for one in standings if one.state != "removed")
        return Sky(
            [copy.catalog for copy in used if copy and copy.catalog],
            [Lacking(one.name, one.record.roles) for one in short if one.record],
        )

    def _updated_record(
        self, records: dict[Key, Record], copies: Sequence[Copy]
    ) -> dict[Key, Record]:
        """News is written apart from any batch, so that no other worker waits for that."""
        if not (news := _news(records, copies)):
            return records
        with self._database.writing() as connection:
            catalogs.write(connection, news)
            return catalogs.read(connection)

    def _mend_defaults(self, copies: Sequence[Copy]) -> None:
        """Beside the batches, which must not wait for a download."""
        if any(copy.is_default and copy.damage for copy in copies) and not self._mending.is_alive():
            self._mending = threading.Thread(target=library.try_to_fetch_defaults, daemon=True)
            self._mending.start()

    def _note(self, short: Sequence[Standing]) -> None:
        words = ", ".join(f"{one.name} ({one.state})" for one in short)
        shortfall = f", without the site's {words}" if short else ""
        if short and shortfall != self.shortfall:
            log.warning(
                "This process lacks the site's catalogues %s. Stored objects keep their matches "
                "in those, but new objects may miss theirs.",
                words,
            )
        self.shortfall = shortfall


def standings(database: Database) -> list[Standing]:
    """Of each catalogue that the site or this machine has. Nothing is fetched or written."""
    copies = library.copies()
    with database.reading() as connection:
        records = catalogs.read(connection)
    removed = {record.key: record for record in _news(records, copies) if record.is_removed}
    return _compared(records | removed, copies)


def remove_from_site(database: Database, name: str, is_own: bool) -> bool:
    """Returns whether the site had it. No machine then uses the copy that it has.

    A default goes only if the name is not also that of one of the user's own.
    """
    keys = [(name.lower(), False)] if is_own else [(name.lower(), False), (name.lower(), True)]
    with database.writing() as connection:
        records = catalogs.read(connection)
        for key in keys:
            if (record := records.get(key)) and not record.is_removed:
                edition = max(record.edition, time.time_ns())
                catalogs.write(connection, [replace(record, is_removed=True, edition=edition)])
                return True
    return False


def restore_defaults(database: Database) -> list[str]:
    """Returns the names of those that had been removed from the site."""
    with database.writing() as connection:
        return catalogs.restore_defaults(connection)


def _key(copy: Copy) -> Key:
    return copy.name.lower(), copy.is_default


def _news(records: Mapping[Key, Record], copies: Sequence[Copy]) -> list[Record]:
    """What this machine has added or removed, and the record doesn't have yet."""
    added = [
        Record(copy.name, copy.is_default, tuple(held.counts), copy.edition, held.checksum)
        for copy in copies
        if (held := copy.catalog)
        and (_key(copy) not in records or records[_key(copy)].edition < copy.edition)
    ]
    here, removals = set(map(_key, copies)), own.removals()
    roles_here = {role for copy in copies if copy.catalog for role in copy.catalog.counts}

    def has_gone(record: Record) -> bool:
        """Only an edition that was on this machine: another's of the same name is not meant."""
        name = record.name.lower()
        if record.edition == UNKNOWN_EDITION:
            return name in removals or STAND_INS.get(name) in roles_here
        return record.edition in removals.get(name, ())

    elsewhere = (record for key, record in records.items() if key not in here)
    return added + [
        replace(record, is_removed=True)
        for record in elsewhere
        if not (record.is_removed or record.is_default) and has_gone(record)
    ]


def _compared(records: Mapping[Key, Record], copies: Sequence[Copy]) -> list[Standing]:
    """This machine's come first, in order of precedence."""
    here = {_key(copy): copy for copy in copies}
    return [
        Standing(copy.name, _state(records.get(key), copy), records.get(key), copy)
        for key, copy in here.items()
    ] + [
        Standing(record.name, "missing", record, None)
        for key, record in records.items()
        if key not in here and not record.is_removed
    ]


def _state(record: Record | None, copy: Copy) -> State:
    if record and record.is_removed and copy.edition <= record.edition:
        return "removed"
    if copy.catalog is None:
        return "damaged"
    if record is None or record.is_removed:
        return "new"
    if (
        record.edition in (copy.edition, UNKNOWN_EDITION)
        or record.checksum == copy.catalog.checksum
    ):
        return "same"
    return "older" if copy.edition < record.edition else "new"
