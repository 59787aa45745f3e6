"""From the settings to the database and the decoder. Neither needs a model."""

from typing import TYPE_CHECKING

from broker.base.errors import FluxbrokerError
from broker.service.settings import Settings

if TYPE_CHECKING:  # each is slow to load, and some commands need only the other
    from broker.alerts.decode import Decoder
    from broker.store.database import Database


def open_decoder(settings: Settings) -> "Decoder":
    from broker.alerts.decode import Decoder
    from broker.alerts.schemas import Schemas

    registry = settings.schema_registry.get_secret_value() if settings.schema_registry else None
    return Decoder(Schemas(settings.schemas, registry), settings.bare_topics)


def database_url(settings: Settings) -> str:
    if settings.database_url is None:
        raise FluxbrokerError(
            "say where Postgres is, with FLUXBROKER_DATABASE_URL or the setting database_url; "
            "or add --demo, for what the demo stored"
        )
    return settings.database_url.get_secret_value()


def open_database(settings: Settings) -> "Database":
    """Refuses one that lacks this release's tables."""
    from broker.store import migrate
    from broker.store.database import Database

    database = Database(database_url(settings))
    migrate.check(database)
    return database
