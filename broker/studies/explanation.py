"""Why this class? One explanation serves the command, Python and the object's page."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.questions import Question
from broker.context.record import Context
from broker.photometry.curve import LightCurve
from broker.studies import wording
from broker.studies.references import References, age_days, has_brightened
from broker.studies.sources import Files
from broker.studies.withholding import Withholding
from broker.tables.containers import TableLike
from broker.tables.grouping import CurveReader

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from broker.service.client import Client
    from broker.store.lookup import StoredObject

NO_REFERENCES = (
    "This model comes with no reference objects, so it can neither rule classes out nor name "
    "similar supernovae."
)
ONLY_DIMMED = (
    "It has only ever dimmed, as a supernova does whose light is in the template. So no class can "
    "be ruled out."
)
OTHER_MODEL = (
    "The stored answer came from another model or prior. This explains the answer that the "
    "present one gives."
)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why an object has its class.

    `nights`, `bands` and `facts` have a row for each thing that was withheld. It gives the
    `probability` of the class without it, the `top_class` and `top_probability` that result, and
    the `effect`, which is the fall in the class's log-odds. A positive effect speaks for the class.

    Attributes:
        summary: A few sentences.
        named_mjd: The first and last time of the nights that the summary names, if it names any.
        not_ruled_out: The classes that cannot be ruled out, or None if the model cannot tell.
        similar: The supernovae with a spectrum that were most like a likely supernova at its age.
        notes: What is missing, and why.
    """

    object_id: str
    curve: LightCurve
    answer: Answer
    summary: str
    nights: pd.DataFrame = field(default_factory=pd.DataFrame)
    bands: pd.DataFrame = field(default_factory=pd.DataFrame)
    facts: pd.DataFrame = field(default_factory=pd.DataFrame)
    named_mjd: tuple[float, float] | None = None
    not_ruled_out: list[str] | None = None
    similar: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        possible = (
            [f"Not ruled out: {', '.join(self.not_ruled_out)}."] if self.not_ruled_out else []
        )
        return "\n".join([f"{self.object_id}: {self.summary}", *possible, *self.notes])

    def plot(self) -> "Figure":
        """Plot the light curve, and under it the effect of each night, band and group of facts."""
        from broker.studies.figures import explanation_figure

        return explanation_figure(self)


class Explainer:
    """It loads its models on first use, and serves one thread at a time."""

    def __init__(self, model: str | Path | None = None, prior: Mapping[str, float] = {}) -> None:
        self._model, self._prior, self._lock = model, prior, Lock()

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier(self._model, prior=self._prior, forecasts=False)

    @cached_property
    def _under_own_prior(self) -> Classifier:
        return Classifier(self._model, forecasts=False) if self._prior else self._classifier

    @cached_property
    def _references(self) -> list[References]:
        return References.beside(self._model)

    def of_stored(self, stored: "StoredObject") -> Explanation:
        facts = stored.facts
        found = self.of(facts["object_id"], Question(stored.curve, Context.in_row(facts)))
        if found.answer.model_version != facts["model_version"]:
            found.notes.insert(0, OTHER_MODEL)
        return found

    def of(self, name: str, question: Question) -> Explanation:
        with self._lock:
            return self._explained(name, question)

    def _explained(self, name: str, question: Question) -> Explanation:
        curve, context = question
        answer = self._classifier.classify(curve, context)
        if answer.top_class is None:
            return Explanation(name, curve, answer, wording.verdict(answer))
        withholding = Withholding(self._classifier, Question(curve.unflagged(), context), answer)
        facts, (stretch, without) = withholding.facts(), withholding.weightiest_stretch()
        sentences = wording.verdict(answer), *wording.reasons(withholding, stretch, without, facts)
        is_named = without["effect"] >= wording.NOTICEABLE_EFFECT

        plain, days = self._under_own_prior.classify(curve, context), age_days(curve)
        tree = self._classifier.default.card.tree
        known = next((one for one in self._references if plain.model_version in one.versions), None)
        notes = [] if known else [NO_REFERENCES]
        if known and not has_brightened(curve):
            known, notes = None, [ONLY_DIMMED]
        is_supernova = tree.class_of[answer.top_class].is_supernova or answer.is_likely_supernova
        return Explanation(
            object_id=name,
            curve=curve,
            answer=answer,
            summary=" ".join(sentences),
            nights=withholding.nights(),
            bands=withholding.bands(),
            facts=facts,
            named_mjd=(without["first_mjd"], without["last_mjd"]) if is_named else None,
            not_ruled_out=known.not_ruled_out(answer, plain, tree, days) if known else None,
            similar=known.similar(plain, days, name) if known and is_supernova else pd.DataFrame(),
            notes=notes,
        )


def explain(
    lightcurve: TableLike | Iterable[TableLike],
    metadata: TableLike | None = None,
    *,
    object_id: str | int | None = None,
    redshift: float | None = None,
    client: "Client | None" = None,
    flux_unit: str | None = None,
    model: str | Path | None = None,
    prior: Mapping[str, float] = {},
) -> Explanation:
    """Say why one object has its class.

    A table of several objects needs an `object_id`. With a `client`, the first argument is the id
    of a stored object, and the client's settings give the model and the prior. The other arguments
    are those of `classify`.
    """
    if client:
        if metadata is not None or any(one is not None for one in (object_id, redshift, flux_unit)):
            raise FluxbrokerError(
                "a stored object takes no metadata, redshift, flux unit or second id"
            )
        explainer = Explainer(model or client.settings.model, prior or client.settings.prior)
        return explainer.of_stored(client.look_up(str(lightcurve)))
    reader = CurveReader(lightcurve, flux_unit=flux_unit, object_id=object_id, redshift=redshift)
    found = list(islice(Files(reader, metadata).questions(), 2))
    if not found:
        raise FluxbrokerError(f"the light curves have no object {object_id or ''}".strip())
    if found[1:]:
        raise FluxbrokerError(
            f"there are {reader.n_objects:,} objects: give the id of one, such as "
            f"{found[0].object_id}, as --object or object_id"
        )
    return Explainer(model, prior).of(found[0].object_id, found[0].question)
