"""Deliver notices, in a thread for each endpoint, so that a dead one holds up nothing else."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from broker.base.errors import FluxbrokerError
from broker.objects.notices import Notice
from broker.service.connect import database_url
from broker.service.settings import Settings
from broker.store import notices
from broker.store.database import Database

log = logging.getLogger(__name__)

IDLE_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0  # between attempts at a dead endpoint
LAST_ROUND_SECONDS = 15.0  # at the end; what is left then waits for the next worker
HOLD_SECONDS = 120.0  # a notice stays locked while it is being sent


class _Courier(threading.Thread):
    def __init__(self, settings: Settings, endpoint: str, stop: threading.Event) -> None:
        from broker.service.endpoints import open_endpoint  # Apprise is slow to import

        super().__init__(daemon=True)
        self._endpoint, self._ending = endpoint, stop
        self._send = open_endpoint(settings, endpoint)
        self._database = Database(database_url(settings), HOLD_SECONDS)
        self._wait = IDLE_SECONDS

    def run(self) -> None:
        with closing(self._database):
            while True:
                is_last_round = self._ending.is_set()
                self._deliver_all()
                if is_last_round:
                    return
                self._ending.wait(self._wait)

    def _deliver_all(self) -> None:
        try:
            while notices.deliver_next(self._database, self._endpoint, self._attempt):
                pass
        except FluxbrokerError as error:
            log.warning("Notices for %s wait: %s", self._endpoint, error)
            self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS)

    def _attempt(self, notice: Notice) -> str | None:
        try:
            cause = self._send(notice)
        except Exception as error:  # noqa: BLE001  # its text could hold the address
            cause = type(error).__name__
        self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS) if cause else IDLE_SECONDS
        if cause:
            log.warning("Endpoint %s failed, and its notices wait: %s", self._endpoint, cause)
        return cause


@contextmanager
def notifying(settings: Settings) -> Iterator[None]:
    """Within this, what the filters' endpoints are owed is delivered."""
    stop, used = threading.Event(), {n for rule in settings.filters.values() for n in rule.notify}
    couriers = [_Courier(settings, name, stop) for name in sorted(used)]
    for courier in couriers:
        courier.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + LAST_ROUND_SECONDS
        for courier in couriers:
            courier.join(max(deadline - time.monotonic(), 0.0))
