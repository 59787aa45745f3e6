"""Scores, as docs/training.md defines them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from broker.base.arrays import Floats, Ints

BOOTSTRAP_DRAWS = 500


def hand_till_auc(labels: Ints, probabilities: Floats) -> float:
    """The mean, over ordered pairs of the classes present, of the AUC of one against the other."""
    areas = []
    for one, other in permutations(np.unique(labels), 2):
        own, rival = probabilities[labels == one, one], np.sort(probabilities[labels == other, one])
        beaten = np.searchsorted(rival, own, "left") + np.searchsorted(rival, own, "right")
        areas.append(beaten.mean() / (2 * len(rival)))
    return float(np.mean(areas))


def regrouped(
    probabilities: Floats, classes: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> Floats:
    """A column for each group of classes. Those in no group are dropped, and the rest sum to 1."""
    membership = np.array([[name in own for own in groups.values()] for name in classes], float)
    summed = probabilities @ membership + 1e-300
    return np.asarray(summed / summed.sum(axis=1, keepdims=True))


def confusion(labels: Ints, probabilities: Floats) -> Ints:
    """Counts, with a row per true class and a column per top class."""
    n = probabilities.shape[1]
    return np.bincount(labels * n + probabilities.argmax(axis=1), minlength=n * n).reshape(n, n)


def macro_f1(labels: Ints, probabilities: Floats) -> float:
    """Over the classes present. To name an absent one is a miss for the object's own class."""
    counts = confusion(labels, probabilities)
    sizes, calls = counts.sum(axis=1), counts.sum(axis=0)
    return float(np.mean(2 * counts.diagonal()[sizes > 0] / (sizes + calls)[sizes > 0]))


def balanced_accuracy(labels: Ints, probabilities: Floats) -> float:
    counts = confusion(labels, probabilities)
    sizes = counts.sum(axis=1)
    return float(np.mean(counts.diagonal()[sizes > 0] / sizes[sizes > 0]))


def interval(score: Callable[[Ints, Floats], float], labels: Ints, values: Floats) -> Floats:
    """A score's 95% interval, from resampling the objects of each class."""
    rng = np.random.default_rng(0)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    draws = (
        np.concatenate([rng.choice(own, len(own)) for own in members])
        for _ in range(BOOTSTRAP_DRAWS)
    )
    return np.asarray(np.percentile([score(labels[d], values[d]) for d in draws], [2.5, 97.5]))


def summarise(labels: Ints, probabilities: Floats, classes: Sequence[str]) -> dict[str, Any]:
    """The main scores, each with its 95% interval."""
    summary: dict[str, Any] = {"objects": len(labels)}
    scores = {"auc": hand_till_auc, "f1": macro_f1, "balanced_accuracy": balanced_accuracy}
    for name, score in scores.items():
        summary[name] = round(score(labels, probabilities), 4)
        summary[f"{name}_95"] = interval(score, labels, probabilities).round(3).tolist()
    counts = confusion(labels, probabilities)
    summary["confusion"] = {
        name: " ".join(map(str, row)) for name, row in zip(classes, counts, strict=True)
    }
    return summary


def weights_for_prior(labels: Ints, prior: Sequence[float]) -> Floats:
    """Weights under which each class that is present makes up its share of the prior."""
    return np.asarray(np.array(prior)[labels] / np.bincount(labels)[labels])


def reliability(labels: Ints, probabilities: Floats, weights: Floats) -> Floats:
    """For each of 10 equal bins of the top probability: its mean, the share right, the weight."""
    top, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum((10 * top).astype(int), 9)
    stated, hits, mass = (np.bincount(bins, weights * x, 10) for x in (top, right, 1.0))
    return np.column_stack([stated / (mass + 1e-30), hits / (mass + 1e-30), mass / mass.sum()])


def calibration_error(bins: Floats) -> float:
    return float(np.abs(bins[:, 0] - bins[:, 1]) @ bins[:, 2])
