"""Which of the facts about an object bore on its answer: classify it again without each."""

import threading
from functools import cached_property
from typing import NamedTuple

from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.questions import Question
from broker.context.record import REDSHIFT_FACTS, Context
from broker.service.settings import Settings
from broker.store.lookup import StoredObject

NOTICEABLE = 0.02  # a change in any class's probability

GROUPS = {
    "Host and redshift": (
        *REDSHIFT_FACTS,
        *("redshift_set_aside", "host_name", "host_arcsec", "sherlock_class"),
    ),
    "Dust": ("mwebv",),
    "Quality": ("real_bogus",),
    "The place and its past": (
        *("nearest_arcsec", "star_score", "legacy_star_score", "template_flux_njy"),
        *("first_seen_mjd", "n_times_seen"),
    ),
    "Gaia": ("parallax_mas", "parallax_err_mas"),
    "Catalogues": ("known_kind", "known_as"),
}


class Without(NamedTuple):
    """The answer, had a group of facts been unknown."""

    answer: Answer
    differs: bool


class Influences:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()  # a network serves one thread

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier(self._settings.model, prior=self._settings.prior, forecasts=False)

    def of(self, stored: StoredObject) -> dict[str, Without] | None:
        """For each group of which something is known. None if another model gave the answer."""
        context, odds = Context.in_row(stored.facts), stored.facts["probabilities"]
        lacking = {
            group: context.updated(dict.fromkeys(names))
            for group, names in GROUPS.items()
            if context.known.keys() & names
        }
        if not odds:
            return {}
        with self._lock:
            model = self._classifier.model_for(stored.curve)
            if model.version != stored.facts["model_version"]:
                return None
            answers = model.classify_all([Question(stored.curve, one) for one in lacking.values()])

        def differs(answer: Answer) -> bool:
            other = answer.probabilities or {}
            return any(abs(other.get(name, 0.0) - odds[name]) >= NOTICEABLE for name in odds)

        return {g: Without(a, differs(a)) for g, a in zip(lacking, answers, strict=True)}
