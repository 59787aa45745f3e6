"""Score a model on labelled objects, through the same code that serves it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.classifier.choice import Classifier
from broker.classifier.classes import OTHER
from broker.classifier.model import Model
from broker.classifier.questions import Question
from broker.classifier.spectral_types import class_of_type
from broker.training.data.samples import Labelled, without_redshifts
from broker.training.score import metrics

Scores = dict[str, Any]

DAYS = (0, 2, 5, 10, 20, 30, 50, 100)
CHUNK_OBJECTS = 500
MAX_ALERTS = 20_000  # for the calibration; beyond that, an even sample


@dataclass(frozen=True)
class Predictor:
    prior: Mapping[str, float]  # its keys are the classes
    predict: Callable[[Sequence[Labelled]], Floats]  # a row of NaN for an object that it declines

    @classmethod
    def of(cls, judged: Model | Classifier, prior: Mapping[str, float] | None = None) -> Self:
        """`prior` is the one that its probabilities assume, if that is not its card's."""
        model = judged.default if isinstance(judged, Classifier) else judged

        def predict(objects: Sequence[Labelled]) -> Floats:
            rows = np.full((len(objects), len(model.classes)), np.nan)
            for start in range(0, len(objects), CHUNK_OBJECTS):
                asked = [
                    Question(i.curve, i.context) for i in objects[start : start + CHUNK_OBJECTS]
                ]
                for row, answer in enumerate(judged.classify_all(asked), start):
                    if answer.probabilities:
                        rows[row] = [answer.probabilities.get(name, 0.0) for name in model.classes]
            return rows

        return cls({name: (prior or model.card.prior)[name] for name in model.classes}, predict)

    @property
    def classes(self) -> list[str]:
        return list(self.prior)

    def answered(
        self, objects: Sequence[Labelled], groups: Mapping[str, Sequence[str]] | None = None
    ) -> tuple[Ints, Floats, float]:
        """Labels, probabilities and coverage. `groups` sums classes; those left out are dropped."""
        groups = groups or {name: [name] for name in self.classes}
        objects = [item for item in objects if item.label in groups]
        grouped = metrics.regrouped(self.predict(objects), self.classes, groups)
        labels = np.array([list(groups).index(item.label) for item in objects], dtype=int)
        kept = ~np.isnan(grouped[:, 0])
        return labels[kept], grouped[kept], round(float(kept.sum() / max(len(kept), 1)), 4)

    def summary(
        self, objects: Sequence[Labelled], groups: Mapping[str, Sequence[str]] | None = None
    ) -> Scores:
        labels, probabilities, coverage = self.answered(objects, groups)
        if len(set(labels)) < 2:
            raise FluxbrokerError(
                "scores need classified objects of two of these classes: "
                f"{', '.join(groups or self.classes)}"
            )
        return metrics.summarise(labels, probabilities, list(groups or self.classes)) | {
            "coverage": coverage
        }

    @property
    def supernovae(self) -> dict[str, list[str]]:
        return {name: [name] for name in self.classes if name != OTHER}


def after_second_detection(objects: Sequence[Labelled], days: float) -> list[Labelled]:
    return [
        item.until(seen[1] + days)
        for item in objects
        if len(seen := item.curve.mjd[item.curve.detected]) > 1
    ]


def by_day(
    predictor: Predictor,
    objects: Sequence[Labelled],
    groups: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, float]:
    """Balanced accuracy among the supernova classes, where most objects get an answer."""
    if groups is None and len(predictor.supernovae) > 1:
        groups = predictor.supernovae
    found = {}
    for days in DAYS:
        labels, probabilities, coverage = predictor.answered(
            after_second_detection(objects, days), groups
        )
        if coverage > 0.5:
            found[str(days)] = round(metrics.balanced_accuracy(labels, probabilities), 4)
    return found


def calibration(predictor: Predictor, objects: Sequence[Labelled]) -> Scores:
    """Over all alerts, with each class weighted to its share of the prior.

    Classes that no object has are dropped from the probabilities, which would else seem too low.
    """
    alerts = [(item, mjd) for item in objects for mjd in item.curve.mjd[item.curve.detected][1:]]
    alerts = alerts[:: len(alerts) // MAX_ALERTS + 1]
    given = {item.label for item, _ in alerts}
    present = {name: [name] for name in predictor.classes if name in given}
    labels, probabilities, _ = predictor.answered(
        [replace(i, curve=i.curve.until(t)) for i, t in alerts], present
    )
    weights = metrics.weights_for_prior(labels, [predictor.prior[name] for name in present])
    bins = metrics.reliability(labels, probabilities, weights)
    error = round(metrics.calibration_error(bins), 4)
    return {"alerts": len(labels), "error": error, "bins": bins.round(4).tolist()}


def side_errors(predictor: Predictor, objects: Sequence[Labelled]) -> dict[str, float]:
    """How often the top class is on the wrong side of `other`."""
    labels, probabilities, _ = predictor.answered(objects)
    other = predictor.classes.index(OTHER)
    is_other, said_other = labels == other, probabilities.argmax(axis=1) == other
    parts = {
        "other_as_supernova": ~said_other[is_other],
        "supernova_as_other": said_other[~is_other],
    }
    return {name: round(float(wrong.mean()), 4) for name, wrong in parts.items() if len(wrong)}


def cases(model: Model, objects: Sequence[Labelled]) -> dict[str, Sequence[Labelled]]:
    found: dict[str, Sequence[Labelled]] = {}
    if model.card.redshift_network and any(item.context.redshift for item in objects):
        found["with redshift"] = objects
    return found | {"without redshift": without_redshifts(objects)}


def _class_of(label: str, model: Model) -> str:
    """The label itself, if it stands for no class of this model."""
    own = {name.lower(): name for name in model.classes}
    return own.get(label.lower()) or class_of_type(label, model.card.tree) or label


def evaluate(model: Model, objects: Sequence[Labelled]) -> Scores:
    """Score with the redshifts that there are, and with none. A label may be a spectral type."""
    objects = [replace(item, label=_class_of(item.label, model)) for item in objects]
    foreign = sorted({item.label for item in objects} - set(model.classes))
    predictor, scores = Predictor.of(model), {}
    for name, own in cases(model, objects).items():
        present = {item.label for item in own}
        groups = None if OTHER in present or OTHER not in model.classes else predictor.supernovae
        scores[name] = {
            "whole": predictor.summary(own, groups),
            "by_day": by_day(predictor, own),
            "calibration": calibration(predictor, own),
            "foreign_labels": foreign,
            **(side_errors(predictor, own) if OTHER in model.classes else {}),
        }
    return scores
