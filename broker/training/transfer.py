"""Transfer the `lsst` model to a user's own labelled light curves."""

import re
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from broker.base.errors import FluxbrokerError
from broker.classifier.choice import default_recipe
from broker.classifier.classes import CARD_FILE, default_tree, in_usual_order
from broker.classifier.live import LiveRecipe
from broker.classifier.model import model_folder
from broker.classifier.tree import NAME_PATTERN
from broker.photometry.bands import LSST_AA
from broker.training.augment.examples import Plan, at_alerts
from broker.training.augment.simulate import RealSimulator
from broker.training.data.samples import Labelled, Split, take_fraction, without_redshifts
from broker.training.fit import live
from broker.training.fit.run import Run
from broker.training.fit.starts import Start
from broker.training.kinds import CLASSES

MIN_PER_CLASS = 8
MAX_CLASSES = 50
MIN_WITH_REDSHIFT = 30  # with fewer, the model ignores redshifts
HELD_FRACTION = 0.15  # for validation, and as much again for the test


def split(objects: list[Labelled], seed: int) -> Split:
    # The vetoes and the lists know these classes by name, so `Other` must become `other`.
    spelling = {name.lower(): name for name in CLASSES}
    objects = [replace(i, label=spelling.get(i.label.lower(), i.label)) for i in objects]
    usable = [item for item in objects if np.count_nonzero(item.curve.detected) >= 2]
    counts = Counter({item.label: 0 for item in objects})
    counts.update(item.label for item in usable)
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise FluxbrokerError(f"the labels must name 2 to {MAX_CLASSES} classes, not {len(counts)}")
    for label, count in counts.items():
        if not re.fullmatch(NAME_PATTERN, label):
            raise FluxbrokerError(
                f"the label {label[:70]!r} may hold only letters, digits and . + / -"
            )
        if count < MIN_PER_CLASS:
            raise FluxbrokerError(
                f"class {label} has {count} objects detected twice, and needs {MIN_PER_CLASS}: "
                "merge it into another, or blank its labels"
            )
    test, rest = take_fraction(usable, HELD_FRACTION, seed)
    validation, train = take_fraction(rest, HELD_FRACTION / (1 - HELD_FRACTION), seed)
    return Split(train, validation, test)


def _recipe_for(objects: list[Labelled]) -> LiveRecipe:
    """LSST's grid, which the weights know, widened if much of the data lies outside it."""
    recipe = default_recipe()
    wavelengths = np.concatenate([item.curve.wavelength_aa for item in objects])
    low, high = np.percentile(wavelengths, [2, 98])
    if low > 0.9 * LSST_AA[0] and high < 1.1 * LSST_AA[-1]:
        return recipe
    grid = np.geomspace(min(low, LSST_AA[0]), max(high, LSST_AA[-1]), len(LSST_AA))
    return replace(recipe, bands_aa=tuple(grid.round().tolist()))


def teach(parts: Split, folder: Path, run: Run, start: Start | None) -> None:
    """Write a model that goes on from the start, or else from random weights.

    Its prior is the mix of classes among the training objects.
    """
    train, held = parts.train, parts.validation
    has_redshifts = sum(item.context.redshift is not None for item in train) >= MIN_WITH_REDSHIFT
    counts = Counter(item.label for item in train)
    prior = {name: counts[name] / len(train) for name in in_usual_order(counts)}
    recipe, classes = _recipe_for(train), list(prior)
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip(".-")[:50] or "transferred"
    if not has_redshifts:
        train, held = without_redshifts(train), without_redshifts(held)
    count = run.scaled(min(max(30 * len(train), 6_000), 100_000))
    mix = {label: share**0.5 for label, share in prior.items()}
    plan = Plan(recipe, classes, [(RealSimulator(train), mix)])
    run.say(f"drawing {count:,} examples from {len(train):,} objects")
    training = live.LiveTraining(
        name=f"user-{name}",
        run=run,
        recipe=recipe,
        mix=prior,
        examples=run.examples("examples", lambda: plan, count, run.seed, train, recipe, mix),
        objects={"labelled objects": len(train)},
        validation=at_alerts(held, recipe, classes),
        schedule=live.schedule(max(count // 50, 2), 1e-3, batch_size=128),
    )
    training.write(
        folder,
        training.train(start),
        tree=default_tree().for_labels(classes),
        prior=prior,
        redshift=has_redshifts,
        description="The lsst model, transferred to a user's labelled light curves.",
        data={"labelled objects": {"train": len(train), "validation": len(held)}},
    )


def transfer(
    parts: Split,
    folder: Path,
    seed: int = 0,
    workers: int = 1,
    scale: float = 1.0,
    command: str = "",
) -> None:
    """Write the shipped `lsst` model, taught these objects' classes, to a new folder."""
    if (folder / CARD_FILE).exists():
        raise FluxbrokerError(
            f"{folder} already holds a model: remove it, or choose another --output"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="fluxbroker-") as scratch:
        run = Run(Path(scratch), seed, workers, scale, command)
        teach(parts, folder, run, Start.of(model_folder("lsst")))
