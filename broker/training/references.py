"""Make the reference objects of the live models, which `explain` compares an answer with."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from broker.base.arrays import Array, Floats
from broker.base.parallel import in_groups
from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.classes import DEFAULT_MODEL
from broker.classifier.extras import EMBEDDING_TYPE
from broker.classifier.model import Model, shipped_models
from broker.classifier.questions import Question
from broker.photometry.curves import Curves
from broker.studies.references import (
    AGE_EDGES_DAYS,
    COVERAGE,
    FILE_NAME,
    References,
    age_span,
    broad_probabilities,
)
from broker.studies.withholding import night_numbers
from broker.training.data.datasets import Datasets
from broker.training.data.listing import Use
from broker.training.data.samples import Labelled, Part
from broker.training.kinds import SUPERNOVA_LABELS, TREE, observers_class
from broker.training.score.real_sky import without_entries

# That a threshold from a few validation objects gives its coverage on new ones.
CONFIDENCE = 0.8
MANY_OBJECTS = 50
N_SPANS = len(AGE_EDGES_DAYS) + 1
CHUNK_OBJECTS = 1_000


def typed(data: Datasets, part: Part) -> list[Labelled]:
    """Real objects as surveys saw them, each once, whose class is not from their light curves."""
    found: dict[str, Labelled] = {}
    for use in (Use.ZTF, Use.GRIZ, Use.FOLLOWED, Use.MOVED):
        for item in without_entries(data.used_as(use, part)):
            is_seen = item.curve.unflagged().detected.any()
            if item.label in TREE.nodes and item.kind != "photometric" and is_seen:
                found.setdefault(item.object_id, item)
    return list(found.values())


def _cuts(item: Labelled) -> dict[int, Question]:
    """The object on the middle one of its nights in each span of ages, and whole in the last."""
    curve = item.curve.unflagged()
    ends = curve.mjd[np.diff(night_numbers(curve.mjd), append=-1) != 0]
    ends = ends[ends >= (first_mjd := curve.mjd[curve.detected][0])]
    spans, questions = age_span(ends - first_mjd), {}
    for span in np.unique(spans).tolist():
        own = ends[spans == span]
        end = own[-1] if span == N_SPANS - 1 else own[len(own) // 2]
        questions[span] = Question(curve.until(end), item.context)
    return questions


def answered(classifier: Classifier, questions: Iterable[Question]) -> list[Answer]:
    chunks = in_groups(questions, CHUNK_OBJECTS)
    return [answer for chunk in chunks for answer in classifier.classify_all(chunk)]


def _at_each_age(
    classifier: Classifier, objects: Sequence[Labelled]
) -> Iterator[tuple[int, int, Answer]]:
    """Each answer that has a class, after its object's number and its span of ages."""
    cuts = [(row, *pair) for row, item in enumerate(objects) for pair in _cuts(item).items()]
    answers = answered(classifier, (question for _, _, question in cuts))
    for (row, span, _), answer in zip(cuts, answers, strict=True):
        if answer.probabilities:
            yield row, span, answer


def threshold(probabilities: Floats) -> float:
    """Below this, a class is ruled out. It is NaN if its objects are too few to say.

    This is split conformal prediction within a class, with the stricter rank of Vovk 2012, which
    holds for these very objects and not only on average.
    """
    ranks = np.arange(len(probabilities))
    n_sure = np.count_nonzero(binom.cdf(ranks, len(ranks), 1 - COVERAGE) <= 1 - CONFIDENCE)
    return float(np.sort(probabilities)[n_sure - 1]) if n_sure else np.nan


def _thresholds(
    home: Path, model: Model, objects: Sequence[Labelled], classes: list[str]
) -> Floats:
    """They must hold both for all objects and for those of the model's own depth.

    Deep surveys have too few spectra of most classes to go by those alone.
    """
    odds = _odds_of_truth(Classifier(home / model.card.name, forecasts=False), objects)
    truths = np.array([observers_class(item.label) for item in objects])
    usual = Classifier(home=home, forecasts=False).models_for(Curves.of([i.curve for i in objects]))
    is_own = np.array([one.version == model.version for one in usual])
    by_class = [
        np.fmin(_by_span(odds[truths == name]), _by_span(odds[is_own & (truths == name)]))
        for name in classes
    ]
    return np.asarray(np.nan_to_num(np.array(by_class).T))


def _odds_of_truth(classifier: Classifier, objects: Sequence[Labelled]) -> pd.DataFrame:
    """By object and span of ages, with NaN where it has no night or no answer."""
    odds = np.full((len(objects), N_SPANS), np.nan)
    for row, span, answer in _at_each_age(classifier, objects):
        odds[row, span] = broad_probabilities(answer, TREE)[observers_class(objects[row].label)]
    return pd.DataFrame(odds)


def _by_span(odds: pd.DataFrame) -> Floats:
    """Where few were seen at an age, the others count too, as they were when last seen."""
    latest = odds.ffill(axis="columns")
    cells = (odds[span] if odds[span].count() >= MANY_OBJECTS else latest[span] for span in odds)
    return np.array([threshold(cell.dropna().to_numpy()) for cell in cells])


def _embeddings(home: Path, supernovae: Sequence[Labelled]) -> Array:
    classifier = Classifier(home=home, forecasts=False)
    shape = N_SPANS, len(supernovae), classifier.default.card.embedding_size
    found = np.full(shape, np.nan, EMBEDDING_TYPE)
    for row, span, answer in _at_each_age(classifier, supernovae):
        found[span, row] = answer.embedding
    return found


def write_references(home: Path, data: Datasets) -> Path:
    """For the models in `home` that share the default one's network. Returns the file."""
    default = Model(home / DEFAULT_MODEL)
    others = (Model(home / name) for name in shipped_models(home) if name != DEFAULT_MODEL)
    models = [default, *(model for model in others if model.card.shared_network)]
    classes = list(dict.fromkeys(map(observers_class, default.classes)))
    supernovae = [item for item in typed(data, "train") if item.label in SUPERNOVA_LABELS]
    held = typed(data, "validation")
    References(
        versions=np.array([model.version for model in models]),
        classes=np.array(classes),
        thresholds=np.array([_thresholds(home, model, held, classes) for model in models]),
        names=np.array([item.object_id for item in supernovae]),
        types=np.array([item.label for item in supernovae]),
        redshifts=np.array([item.true_redshift for item in supernovae], float),
        embeddings=_embeddings(home, supernovae),
    ).write(path := home / DEFAULT_MODEL / FILE_NAME)
    return path
