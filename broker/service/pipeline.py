"""The parts that the settings describe, each built when it is first needed."""

import hashlib
import json
import logging
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from broker.alerts.classification import Encoding
from broker.alerts.decode import Decoder
from broker.alerts.formats import OutputFormat
from broker.alerts.schemas import own_schema
from broker.base.errors import FluxbrokerError
from broker.classifier.choice import Classifier
from broker.classifier.classes import ANY_SUPERNOVA, UNCLASSIFIED, default_tree, kind_is_no_class
from broker.classifier.tree import Tree
from broker.context.record import Context
from broker.context.sky import Sky
from broker.objects.answering import PARTS_AT_ONCE, Answerer
from broker.objects.routing import Router
from broker.objects.selection import Selection
from broker.objects.tracking import Key, Stored
from broker.service.catalogs import SiteCatalogs
from broker.service.connect import database_url, open_decoder
from broker.service.settings import Settings
from broker.store import locking, migrate, restores, workers
from broker.store.database import STALL_SECONDS, Connection, Database

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self, settings: Settings, *, create: bool = False, stall_seconds: float = STALL_SECONDS
    ) -> None:
        self.settings = settings
        self.database = Database(database_url(settings), stall_seconds)
        migrate.check(self.database, create=create)
        self._threads = ThreadPoolExecutor(PARTS_AT_ONCE, "fits")
        self.catalogs = SiteCatalogs(self.database)
        self.highest_published: restores.HighestPublished = lambda: 0  # unless Kafka is at hand

    @cached_property
    def decoder(self) -> Decoder:
        return open_decoder(self.settings)

    @cached_property
    def classifier(self) -> Classifier:
        settings = self.settings
        return Classifier(settings.model, settings.engine, settings.prior)

    @property
    def sky(self) -> Sky:
        with self.database.reading() as connection:
            return self.catalogs.sky(connection)

    def answerer(self, connection: Connection) -> Answerer:
        """For one batch, with the catalogues as they are now."""
        return Answerer(self.classifier, self.catalogs.sky(connection), self._threads)

    @cached_property
    def router(self) -> Router:
        for name, rule in self.settings.filters.items():
            if problem := _unknown_class(rule, self.classifier.default.card.tree):
                raise FluxbrokerError(f"filter {name}: {problem}")
            if isinstance(rule.skymap, Path):
                _ = rule.event_in_file  # so that a bad file stops the start, and not a batch
        encodings = {t: self._encoding(t, form) for t, form in self.settings.formats.items()}
        return Router(encodings, self.settings.filters)

    def _encoding(self, topic: str, form: OutputFormat) -> Encoding:
        if form != "registry" or (url := self.settings.output_schema_registry) is None:
            return Encoding(form)
        from broker.alerts.registry import Registry  # its HTTP client is slow to import

        registry = Registry(url.get_secret_value(), "output_schema_registry")
        schema = own_schema("classification")
        return Encoding(form, registry.register(self.settings.topic_of(topic), schema))

    @property
    def setup(self) -> str:
        """In words, all that decides what is published. It should be one for all workers."""
        return self._fixed_setup + self.catalogs.shortfall

    @cached_property
    def _fixed_setup(self) -> str:
        settings, model = self.settings, self.classifier.default
        text = f"model {(settings.model and model.card.name) or 'by depth'} {model.version}"
        text += f", forecasts {self.classifier.forecast_version}"
        text += f", {settings.output_format} to {settings.output_topic}"
        if not settings.filters:
            return f"{text}, no filters"
        rules = {
            name: (rule.model_dump(mode="json", exclude={"watchlist"}), rule.centres)
            for name, rule in settings.filters.items()
        }
        digest = hashlib.sha256(json.dumps(rules, sort_keys=True).encode()).hexdigest()[:8]
        return f"{text}, filters {' '.join(sorted(rules))} ({digest})"

    def lock(
        self,
        connection: Connection,
        keys: Collection[Key],
        create: Collection[Key] = (),
    ) -> dict[Key, Stored]:
        """The objects, ready for new answers, and held until the transaction ends."""
        least = restores.least_revision(connection, self.highest_published)
        return locking.lock(connection, keys, least, create)

    def compare_with_workers(self) -> None:
        """For a command that makes answers beside the running workers."""
        with self.database.reading() as connection:
            running = workers.setups(connection)
        if running and self.setup not in running:
            log.warning("This has %s, but the workers have %s", self.setup, "; ".join(running))

    def prepare(self) -> None:
        """Build all parts now, so that a bad setting shows at the start and not in a batch."""
        _ = self.decoder, self.router
        self.classifier.warm_up()
        self.sky.complete(Context(ra=0.0, dec=0.0))  # loads the dust map, and compiles the search


def _unknown_class(rule: Selection, tree: Tree) -> str | None:
    """In words, if a filter asks for what the model never gives."""
    classes = {name.lower() for name in (*tree.class_names, UNCLASSIFIED)}
    for wanted in rule.classes:
        if wanted in tree.kind_names:
            return kind_is_no_class(wanted, tree)
        if wanted.lower() not in classes:
            return f"there is no class {wanted!r}, only {', '.join(tree.class_names)}"
    ranked = rule.probability_of
    if not ranked or ranked in (*tree.nodes, ANY_SUPERNOVA):
        return None
    if ranked in default_tree().kind_names and ranked.lower() in classes:
        return None
    return f"there is no class {ranked!r}, only {', '.join(tree.nodes)}"
