"""Which model answers for a light curve."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer
from broker.classifier.card import Card
from broker.classifier.model import Model, Question, model_folder, shipped_models
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve

DEFAULT_MODEL = "lsst"


def _specialists() -> dict[str, frozenset[float]]:
    """The shipped models whose cards claim some bands, with those bands' wavelengths."""
    claims = {name: Card.read(model_folder(name)).default_for_bands for name in shipped_models()}
    return {name: frozenset(map(wavelength_of, bands)) for name, bands in claims.items() if bands}


def _is_mostly_in(curve: LightCurve, bands_aa: frozenset[float]) -> bool:
    seen = curve.wavelength_aa[curve.detected] if curve.detected.any() else curve.wavelength_aa
    return 2 * sum(map(bands_aa.__contains__, seen.tolist())) > len(seen)


class Classifier:
    """The model that was named, or else, for each light curve, the one for its bands."""

    def __init__(
        self,
        name: str | Path | None = None,
        engine: str = "compiled",
        prior: Mapping[str, float] = {},
    ) -> None:
        self._engine, self._prior = engine, dict(prior)
        self.default = Model(name or DEFAULT_MODEL, engine, prior)
        self._specialists = {} if name else _specialists()
        self._loaded: dict[str, Model] = {}
        known = {label.lower() for label in self.default.classes}
        if unknown := [label for label in prior if label.lower() not in known]:
            raise FluxbrokerError(f"the prior names {unknown[0]!r}, which is no class of the model")

    def model_for(self, curve: LightCurve) -> Model:
        """Judged by the bands, so that a table and a stream of the same points agree."""
        for name, bands_aa in self._specialists.items():
            if _is_mostly_in(curve, bands_aa):
                if name not in self._loaded:
                    self._loaded[name] = Model(name, self._engine, self._prior)
                return self._loaded[name]
        return self.default

    def classify(self, curve: LightCurve, context: Context = NO_CONTEXT) -> Answer:
        return self.model_for(curve).classify(curve, context)

    def classify_all(
        self, questions: Sequence[Question], waiting: Callable[[], None] = lambda: None
    ) -> list[Answer]:
        places: dict[Model, list[int]] = defaultdict(list)
        for place, question in enumerate(questions):
            places[self.model_for(question.curve)].append(place)
        answers: dict[int, Answer] = {}
        for model, own in places.items():
            found = model.classify_all([questions[place] for place in own], waiting)
            answers.update(zip(own, found, strict=True))
        return [answers[place] for place in range(len(questions))]
