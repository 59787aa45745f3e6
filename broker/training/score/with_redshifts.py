"""Whether an honest redshift ever makes the answers worse."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from broker.base import markdown
from broker.classifier.choice import Classifier
from broker.training.augment.population import with_forced
from broker.training.augment.redshifts import PhotoRedshifts, from_user
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled, Part, without_redshifts
from broker.training.kinds import SUPERNOVA_LABELS
from broker.training.score import metrics
from broker.training.score.answers import answers_of, reaching

LEAST_OF_A_CLASS = 3


def _scores(classifier: Classifier, objects: Sequence[Labelled]) -> str:
    """The AUC and macro-F1, among the classes that the set has."""
    rows = answers_of(classifier, objects)
    counts = rows["truth"].value_counts()
    classes = sorted(counts.index[counts >= LEAST_OF_A_CLASS])
    if len(classes) < 2:
        return "–"
    rows = rows[rows["truth"].isin(classes)]
    odds = rows[[f"p_{name}" for name in classes]].to_numpy()
    odds, labels = odds / odds.sum(axis=1, keepdims=True), rows["truth"].map(classes.index).values
    return f"{metrics.hand_till_auc(labels, odds):.3f}, {metrics.macro_f1(labels, odds):.3f}"


def table(classifier: Classifier, data: Datasets, part: Part) -> str:
    """Simulated objects have their own hosts' photo-z. Real ones are given one as in training."""
    real, rng = data.real, np.random.default_rng(0)
    photo_z = PhotoRedshifts(data.plasticc.train, data.elasticc.train)
    catalog = [item for item in with_forced(real["catalog"][part]) if item.kind == "spectroscopic"]
    real_sets = {
        "ZTF": real["ztf"][part],
        "Deep Ia, II and SLSN-I": [
            *real["deep_ia"][part],
            *real["deep_ii"][part],
            *real["deep_slsn"][part],
        ],
        "The catalogue": catalog,
    }
    simulated = {"PLAsTiCC": data.plasticc[part], "ELAsTiCC": data.elasticc[part]}
    rows = []
    for name, objects in (real_sets | simulated).items():
        objects = [i for i in objects if i.true_redshift and i.label in SUPERNOVA_LABELS]
        rough, exact = [], []
        for item in objects:
            redshift = item.true_redshift or 0.0
            told = item.context if name in simulated else photo_z.of(redshift, rng)
            rough.append(replace(item, context=told.over(item.context)))
            exact.append(replace(item, context=from_user(redshift).over(item.context)))
        cases = without_redshifts(objects), rough, exact
        rows.append([f"{name}, 5 days", *(_scores(classifier, reaching(own, 5)) for own in cases)])
        if name != "ELAsTiCC":  # where its light curves stop tells their class
            rows.append([f"{name}, whole", *(_scores(classifier, own) for own in cases)])
    return markdown.table(["", "No redshift", "A photo-z", "The true redshift"], rows)
