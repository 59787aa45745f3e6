"""Deliver one endpoint's notices, each as its object stands at that moment."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime

from broker.base.errors import FluxbrokerError
from broker.objects.counterparts import match
from broker.objects.notices import BY_HAND, Notice, Owed, notice_of
from broker.objects.tracking import key_of_name, name_of_key
from broker.service.connect import database_url
from broker.service.settings import Settings
from broker.service.skyportal.content import can_be_posted
from broker.store import lookup, notices, skymaps
from broker.store.database import Connection, Database

log = logging.getLogger(__name__)

IDLE_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0  # before those that failed are tried again
HOLD_SECONDS = 120.0  # a transaction stays open while a notice is being sent


def _delivery_to(settings: Settings, endpoint: str) -> Callable[[Connection, Notice], str | None]:
    """The function gives the cause if it fails. Apprise and requests are slow to import."""
    if (portal := settings.skyportals.get(endpoint)) is None:
        from broker.service.endpoints import open_endpoint

        send = open_endpoint(settings, endpoint)
        return lambda _, notice: send(notice)

    from broker.service.skyportal.posting import post

    def post_candidate(connection: Connection, notice: Notice) -> str | None:
        stored = lookup.look_up(connection, name_of_key((notice.survey, notice.object_id)))
        return post(portal, stored.facts, stored.curve, notice.link(settings.public_url))

    return post_candidate


class Courier(threading.Thread):
    """A new notice never waits for those that failed: the fault may be their own."""

    def __init__(self, settings: Settings, endpoint: str, stop: threading.Event) -> None:
        super().__init__(daemon=True)
        self._endpoint, self._ending, self._filters = endpoint, stop, settings.filters
        self._deliver = _delivery_to(settings, endpoint)
        self._is_skyportal = endpoint in settings.skyportals
        self._database = Database(database_url(settings), HOLD_SECONDS)
        self._wait, self._retry_at = IDLE_SECONDS, 0.0
        self._causes: list[str] = []  # of this round's failures
        self.start_none_after = math.inf  # on the monotonic clock

    def run(self) -> None:
        with closing(self._database):
            while True:
                is_last_round = self._ending.is_set()
                self._do_a_round()
                if is_last_round:
                    return
                self._ending.wait(IDLE_SECONDS)

    def _do_a_round(self) -> None:
        self._causes, retries = [], time.monotonic() >= self._retry_at
        try:
            with self._database.reading() as connection:
                failed_before = notices.now(connection) if retries else None
            while time.monotonic() < self.start_none_after and self._deliver_next(failed_before):
                pass
        except FluxbrokerError as error:
            if retries:  # so that an outage is logged ever more seldom
                self._causes.append(str(error))
        if self._causes:
            log.warning("Notices for %s wait: %s", self._endpoint, self._causes[-1])
        if retries:
            self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS) if self._causes else IDLE_SECONDS
            self._retry_at = time.monotonic() + self._wait

    def _deliver_next(self, failed_before: datetime | None) -> bool:
        """Whether there was one."""
        with self._database.writing() as connection:
            if (owed := notices.next_due(connection, self._endpoint, failed_before)) is None:
                return False
            if (notice := self._notice(connection, owed)) is None:
                # A batch that makes it pass again just now would find this row, and add none.
                if self._notice(connection, owed, wait=True) is None:
                    notices.withdraw(connection, owed)
            elif owed.filter != BY_HAND and notices.was_told(
                connection, owed, list(map(key_of_name, notice.facts["other_ids"]))
            ):
                notices.note_done(connection, owed)
            elif cause := self._attempt(connection, notice):
                self._causes.append(cause)
                notices.note_failed(connection, owed, cause)
            else:
                notices.note_done(connection, owed)
        return True

    def _notice(self, connection: Connection, owed: Owed, *, wait: bool = False) -> Notice | None:
        """None if the object no longer passes. Another worker's filter is taken at its word."""
        row = lookup.current_row(connection, (owed.survey, owed.object_id), wait=wait)
        if row is None or (self._is_skyportal and not can_be_posted(dict(row))):
            return None
        facts, now_mjd = dict(row), lookup.time_of(connection, row)
        if (rule := self._filters.get(owed.filter)) is None:
            return notice_of(owed, facts, now_mjd)
        if wait:
            skymaps.keep_unchanged(connection, [rule])
        events = skymaps.events_if_any(connection, rule)
        if not rule.passes(facts, now_mjd, events):
            return None
        return notice_of(owed, facts, now_mjd, match(rule, events, facts))

    def _attempt(self, connection: Connection, notice: Notice) -> str | None:
        try:
            return self._deliver(connection, notice)
        except Exception as error:  # noqa: BLE001  # its text could hold the address
            return type(error).__name__
