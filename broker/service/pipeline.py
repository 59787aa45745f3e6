"""The parts that the settings describe, each built when it is first needed."""

from functools import cached_property

from broker.alerts.classification import ELASTICC_SCHEMA, OWN_SCHEMA
from broker.alerts.decode import Decoder
from broker.base.errors import FluxbrokerError
from broker.classifier.choice import Classifier
from broker.context import library
from broker.context.record import Context
from broker.context.sky import Sky
from broker.objects.routing import Router
from broker.service.connect import database_url, open_decoder
from broker.service.settings import Settings
from broker.store import migrate, restores
from broker.store.database import STALL_SECONDS, Database


class Pipeline:
    def __init__(
        self, settings: Settings, *, create: bool = False, stall_seconds: float = STALL_SECONDS
    ) -> None:
        self.settings = settings
        self.database = Database(database_url(settings), stall_seconds)
        migrate.check(self.database, create=create)
        restores.check(self.database)
        self._sky: Sky | None = None
        self._library_state = library.state()

    @cached_property
    def decoder(self) -> Decoder:
        return open_decoder(self.settings)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.settings.model, self.settings.engine, self.settings.prior)

    @property
    def sky(self) -> Sky:
        """It follows the catalogues on disk, so a running worker gets each day's list from TNS."""
        if self._sky is None:
            self._sky = Sky.default()
        elif (state := library.state()) != self._library_state:
            self._library_state, self._sky = state, Sky(library.all_catalogs())
        return self._sky

    @cached_property
    def router(self) -> Router:
        classes = self.classifier.default.classes
        for name, rule in self.settings.filters.items():
            unknown = [c for c in rule.classes if c.lower() not in map(str.lower, classes)]
            if rule.probability_of and rule.probability_of not in classes:
                unknown.append(rule.probability_of)
            if unknown:
                raise FluxbrokerError(
                    f"filter {name}: there is no class {unknown[0]!r}, only {', '.join(classes)}"
                )
        schema = ELASTICC_SCHEMA if self.settings.output_format == "elasticc" else OWN_SCHEMA
        return Router(schema, tuple(self.settings.filters.values()))

    def prepare(self) -> None:
        """Build all parts now, so that a bad setting shows at the start and not in a batch."""
        _ = self.decoder, self.router
        self.sky.complete(Context(ra=0.0, dec=0.0))  # loads the dust map, and compiles the search
