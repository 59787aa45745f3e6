"""Run a courier for each endpoint, so that a dead one holds up nothing else."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from broker.service.connect import database_url
from broker.service.courier import Courier
from broker.service.settings import Settings
from broker.store import notices
from broker.store.database import Database

LAST_ROUND_SECONDS = 15.0  # at the end; what is left then waits for the next worker

# Within it, held notices are made due when their time has come.
Releasing = Callable[[Settings, Database], AbstractContextManager[None]]


def endpoints_in_use(settings: Settings) -> set[str]:
    return {name for rule in settings.filters.values() for name in rule.notify}


@contextmanager
def _at_the_end(_: Settings, database: Database) -> Iterator[None]:
    """For a command that reads no stream, and so has caught up when it ends."""
    with database.writing() as connection:
        notices.release_commands(connection)  # what one that was killed has left
    yield
    with database.writing() as connection:
        notices.release_commands(connection)


@contextmanager
def notifying(settings: Settings, releasing: Releasing = _at_the_end) -> Iterator[None]:
    """Within this, what the filters' endpoints and the SkyPortals are owed is delivered."""
    used = endpoints_in_use(settings)
    with delivering(settings, used | settings.skyportals.keys()):
        if not used:
            yield
            return
        with closing(Database(database_url(settings))) as database, releasing(settings, database):
            yield


def delivering_for_people(settings: Settings) -> AbstractContextManager[None]:
    """For where people mark objects and add maps, which make notices due at once.

    An address is a secret, and a site may give it to its workers alone. They then deliver.
    """
    reachable = endpoints_in_use(settings) & settings.endpoints.keys()
    return delivering(settings, reachable | settings.skyportals.keys())


@contextmanager
def delivering(settings: Settings, endpoints: Iterable[str]) -> Iterator[None]:
    """Within this, what is due to these endpoints is delivered."""
    stop = threading.Event()
    couriers = [Courier(settings, name, stop) for name in sorted(endpoints)]
    try:
        for courier in couriers:
            courier.start()
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + LAST_ROUND_SECONDS
        for courier in couriers:  # so that the last notice is not cut off half sent
            courier.start_none_after = deadline - LAST_ROUND_SECONDS / 3
        for courier in couriers:
            courier.join(max(deadline - time.monotonic(), 0.0))
