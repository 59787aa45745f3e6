"""What the default model's weights are worth to a new survey that has few labels.

The survey is ATLAS, which the default model has not learnt from.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from broker.base import markdown
from broker.classifier.classes import OTHER
from broker.classifier.model import Model, model_folder
from broker.context.record import Context
from broker.photometry.bands import band_name
from broker.training import transfer
from broker.training.augment.simulate import is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled, Split, take_fraction
from broker.training.data.twins import apart_from
from broker.training.fit.fingerprint import DRAWING, FITTING
from broker.training.fit.run import Run
from broker.training.fit.starts import Start
from broker.training.kinds import IA_SUBTYPES, observers_class
from broker.training.score import metrics
from broker.training.score.evaluation import Predictor

SET = "ultraviolet"
SIZES = (25, 100, 400)  # labelled objects, as far as there are so many
DRAWS = range(3)  # of those objects, and of the training's seed
LONGER_AFRESH = 5  # times the examples and steps, since random weights have more to learn
CLASSES = ("Ia", "Ibc", "II", "SLSN-I", OTHER)  # the last are TDEs
_CODE = (*DRAWING, *FITTING, "training/transfer.py", "training/paper/few_labels.py")


def _as_atlas_saw(objects: list[Labelled]) -> list[Labelled]:
    """With the classes that observers give, and no fact but the dust."""
    found = []
    for item in objects:
        in_atlas = [band_name(one).startswith("atlas") for one in item.curve.wavelength_aa]
        curve, label = item.curve[np.array(in_atlas)], observers_class(item.label)
        if is_detectable(curve) and label in CLASSES:
            context = Context(mwebv=item.context.mwebv)
            found.append(replace(item, label=label, curve=curve, context=context))
    return found


def atlas_objects(data: Datasets) -> tuple[list[Labelled], list[Labelled]]:
    """Those to draw labels from, and the test objects that no other set offers for training."""
    own = data.real[SET]
    others = (data.as_published(name) for name in data.real if name != SET)
    seen = [item for split in others for item in (*split.train, *split.validation)]
    return _as_atlas_saw([*own.train, *own.validation]), _as_atlas_saw(apart_from(own.test, seen))


def _scores(model: Model, test: list[Labelled]) -> list[float]:
    groups = {name: [name, *(IA_SUBTYPES if name == "Ia" else ())] for name in CLASSES}
    labels, probabilities, _ = Predictor.of(model).answered(test, groups)
    return [score(labels, probabilities) for score in (metrics.hand_till_auc, metrics.macro_f1)]


def taught_scores(
    labelled: list[Labelled], test: list[Labelled], run: Run, seed: int, *, afresh: bool
) -> list[float]:
    """The AUC and F1 of a model that is made of these objects as `transfer` makes one."""
    start = Start.of(model_folder("lsst"))

    def make() -> list[float]:
        validation, train = take_fraction(labelled, transfer.HELD_FRACTION, seed)
        with tempfile.TemporaryDirectory(prefix="fluxbroker-") as scratch:
            folder, scale = Path(scratch), run.scale * (LONGER_AFRESH if afresh else 1)
            transfer.teach(
                Split(train, validation, []),
                folder,
                Run(folder, seed, run.workers, scale),
                None if afresh else start,
            )
            return _scores(Model(folder), test)

    name = f"atlas-{len(labelled)}-{'afresh' if afresh else 'transferred'}-{seed}"
    return list(run.step(name, labelled, test, start.name, code=_CODE).result(make))


def some_of(objects: list[Labelled], size: int, seed: int) -> list[Labelled]:
    """Exactly that many, in about their own mix, and at least two of each class."""
    rng = np.random.default_rng(seed)
    places: dict[str, float] = {}  # a class's objects are spread evenly from 0 to 1
    for label in CLASSES:
        ids = rng.permutation([item.object_id for item in objects if item.label == label])
        places |= {name: (i + 0.5) / len(ids) * (i >= 2) for i, name in enumerate(ids.tolist())}
    return sorted(objects, key=lambda item: places[item.object_id])[:size]


def table(data: Datasets, run: Run) -> str:
    pool, test = atlas_objects(data)
    auc, f1 = (f"{score:.3f}" for score in _scores(Model("lsst"), test))
    rows = [["none: `lsst` as it is", "", auc, "", f1]]
    for size in sorted({min(size, len(pool)) for size in SIZES}):
        afresh, transferred = (
            np.array(
                [taught_scores(some_of(pool, size, s), test, run, s, afresh=how) for s in DRAWS]
            ).T
            for how in (True, False)
        )
        columns = afresh[0], transferred[0], afresh[1], transferred[1]
        rows.append([str(size), *(f"{own.mean():.3f} ± {own.std(ddof=1):.3f}" for own in columns)])
    header = [f"Labels, for {len(test)} test objects", "AUC afresh", "transferred"]
    return markdown.table([*header, "F1 afresh", "transferred"], rows)
