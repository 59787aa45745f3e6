"""The site's own objects and their outcomes, for scoring and for training."""

from collections.abc import Collection
from contextlib import closing

from broker.base.errors import FluxbrokerError
from broker.objects.hindsight import Hindsight
from broker.objects.labels import Source, TypedObject
from broker.photometry.curve import LightCurve
from broker.service.client import EXPORT_SECONDS
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.store import labels, lookup
from broker.store.database import Connection
from broker.store.hindsight import hindsight


class NoTypes(FluxbrokerError):
    """There is no answer that a spectroscopic type could score."""


def typed_objects(settings: Settings, sources: Collection[Source]) -> list[TypedObject]:
    with closing(open_database(settings)) as database, database.reading(EXPORT_SECONDS) as reading:
        return _at_least_one(reading, sources)


def first_nights(settings: Settings) -> list[Hindsight]:
    with closing(open_database(settings)) as database, database.reading(EXPORT_SECONDS) as reading:
        return hindsight(reading)


def typed_curves(
    settings: Settings, sources: Collection[Source]
) -> list[tuple[TypedObject, LightCurve]]:
    with closing(open_database(settings)) as database, database.reading(EXPORT_SECONDS) as reading:
        typed = _at_least_one(reading, sources)
        found = lookup.find_all(reading, [one.name for one in typed])
        return list(zip(typed, lookup.curves(reading, found), strict=True))


def _at_least_one(connection: Connection, sources: Collection[Source]) -> list[TypedObject]:
    if typed := labels.typed_objects(connection, sources):
        return typed
    ways = {
        "team": "give one with `fluxbroker mark ID --type TYPE`",
        "tns": "add TNS's list with `fluxbroker catalogs add`, and run `fluxbroker reclassify`",
    }
    raise NoTypes(f"no stored object has a type: {', or '.join(ways[s] for s in sources)}")
