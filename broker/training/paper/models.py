"""The paper's models: a network of the catalogue (§4), and its transfer to PLAsTiCC (§6)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from broker.classifier.card import Card, Stage
from broker.classifier.paper import CATALOG_RECIPE, PLASTICC_RECIPE
from broker.training.augment.examples import Plan, whole
from broker.training.augment.simulate import PlasticcSimulator
from broker.training.data import catalog
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Batch, Part, without_redshifts
from broker.training.data.shards import Columns, Examples
from broker.training.fit import networks
from broker.training.fit.export import export
from broker.training.fit.fingerprint import FITTING
from broker.training.fit.fitting import Lesson, balanced_losses, class_counts, fit_stage
from broker.training.fit.networks import KerasModel
from broker.training.fit.run import Run
from broker.training.fit.runtime import keras
from broker.training.fit.schedule import Schedule
from broker.training.kinds import SUPERNOVA_CLASSES, TREE

CLASSES = SUPERNOVA_CLASSES
IMAGE_SHAPE = (120, 25, 1)
SIMULATED = 40_000

BATCH_SIZE = 128
CATALOG_RATE, PLASTICC_RATE = 1e-5, 1e-4
PLASTICC_EPOCHS = 500
CATALOG_STEPS = 45_000  # the paper's 1,500 epochs of its 3,798 training objects
BEST_STEPS = 52_500  # its 500 epochs of the 13,423 from which its best network learnt
STEPS_PER_ROUND = 1_500


class Shortening(NamedTuple):
    """For each set, the factor that divides its networks' steps and multiplies their rate."""

    catalog: float = 1.0
    plasticc: float = 1.0


class CatalogNetwork(NamedTuple):
    blocks: KerasModel  # the convolutional part
    whole: KerasModel
    stage: Stage


def without_scalars(batch: Batch) -> Batch:
    return replace(batch, scalars=batch.scalars[:, :0])


def _sizes(**batches: Batch) -> dict[str, int]:
    return {name: len(batch) for name, batch in batches.items()}


def _lesson(examples: Examples, n_classes: int, schedule: Schedule, seed: int) -> Lesson:
    """As in §4.2: Adam at a constant rate, with class weights, and the last weights kept."""
    schedule = replace(schedule, rounds=math.ceil(schedule.steps / STEPS_PER_ROUND))
    return Lesson(examples, balanced_losses(class_counts(examples, n_classes)), schedule, seed)


class PaperTraining:
    def __init__(self, data: Datasets, run: Run, shorten: Shortening) -> None:
        self.data, self.run, self._shorten = data, run, shorten
        self._batches: dict[tuple[str, Part], Batch] = {}

    def catalog_batch(self, part: Part) -> Batch:
        if ("catalog", part) not in self._batches:
            objects = without_redshifts(self.data.catalog[part])
            step = self.run.step(f"catalog-{part}", objects)
            made = step.batch(lambda: whole(objects, CATALOG_RECIPE, catalog.CLASSES))
            self._batches["catalog", part] = made
        return self._batches["catalog", part]

    def plasticc_batch(self, part: Part, name: str = "plasticc") -> Batch:
        if (name, part) not in self._batches:
            objects = self.data.as_published(name)[part]
            step = self.run.step(f"paper-{name}-{part}", objects)
            self._batches[name, part] = step.batch(lambda: whole(objects, PLASTICC_RECIPE, CLASSES))
        return self._batches[name, part]

    def plasticc_lesson(self, examples: Examples, steps: int, seed: int) -> Lesson:
        schedule = Schedule(self.run.scaled(steps), PLASTICC_RATE, BATCH_SIZE)
        return _lesson(examples, len(CLASSES), schedule.shortened(self._shorten.plasticc), seed)

    @cached_property
    def catalog_network(self) -> CatalogNetwork:
        train, n_classes, seed = self.catalog_batch("train"), len(catalog.CLASSES), self.run.seed
        keras.utils.set_random_seed(seed)
        blocks = networks.paper_blocks(IMAGE_SHAPE)
        head = networks.paper_head(blocks.output_shape[1], 0, n_classes)
        network = networks.stacked(blocks, head)
        schedule = Schedule(self.run.scaled(CATALOG_STEPS), CATALOG_RATE, BATCH_SIZE)
        lesson = _lesson([vars(train)], n_classes, schedule.shortened(self._shorten.catalog), seed)
        stage = fit_stage(self.run, "catalog", network, lesson, _sizes(catalog=train))
        return CatalogNetwork(blocks, network, stage)

    def features(self, batch: Batch) -> Batch:
        """Frozen blocks give the same output in every epoch, so it is computed once."""
        blocks = self.catalog_network.blocks
        parts = np.array_split(batch.images, len(batch) // 256 + 1)
        features = [blocks(part.astype(np.float32)).numpy() for part in parts]
        return replace(batch, images=np.concatenate(features))

    def write_catalog_model(self, folder: Path) -> None:
        train, validation = self.catalog_batch("train"), self.catalog_batch("validation")
        export(self.catalog_network.whole, folder / "network.tflite", validation)
        self._card(
            catalog.CLASSES,
            name="catalog",
            description="The paper's three-class network of whole light curves of real supernovae.",
            recipe=CATALOG_RECIPE,
            data={"Open Supernova Catalog": _sizes(train=train, validation=validation)},
            stages=[self.catalog_network.stage],
        ).write(folder)

    def _features_to_learn(self, *, redshift: bool) -> Examples:
        """Of the training objects, and of copies of them at other redshifts and cadences."""
        run, train = self.run, self.plasticc_batch("train")
        supernovae = [item for item in self.data.plasticc.train if item.label in CLASSES]

        def plan() -> Plan:
            sources = [(PlasticcSimulator(supernovae), dict.fromkeys(CLASSES, 1.0))]
            return Plan(PLASTICC_RECIPE, CLASSES, sources)

        copies = run.examples("paper-copies", plan, run.scaled(SIMULATED), run.seed, supernovae)

        def make(numbers: list[int]) -> Iterator[Columns]:
            for number in numbers:
                batch = self.features(Batch(**copies[number - 1]) if number else train)
                batch = replace(batch, images=batch.images.astype(np.float16))
                yield vars(batch if redshift else without_scalars(batch))

        inputs = train, copies, redshift, self.catalog_network.blocks.get_weights()
        return run.step("paper-features", *inputs, code=FITTING).shards(1 + len(copies), make)

    def write_paper_model(self, folder: Path) -> None:
        """Beyond the paper, the dense layers also see the training objects at other redshifts."""
        run, (blocks, _, first_stage) = self.run, self.catalog_network
        train, validation = self.plasticc_batch("train"), self.plasticc_batch("validation")
        stages, data = [first_stage], {"plasticc": len(train), "copies": run.scaled(SIMULATED)}
        for file, redshift in (("redshift", True), ("network", False)):
            keras.utils.set_random_seed(run.seed)
            head = networks.paper_head(blocks.output_shape[1], int(redshift), len(CLASSES))
            examples = self._features_to_learn(redshift=redshift)
            lesson = self.plasticc_lesson(examples, BEST_STEPS, run.seed)
            start = f"the frozen blocks of {first_stage.name}"
            stages.append(fit_stage(run, f"paper-{file}", head, lesson, data, start))
            check = validation if redshift else without_scalars(validation)
            export(networks.stacked(blocks, head), folder / f"{file}.tflite", check)
        sizes = _sizes(train=train, validation=validation)
        self._card(
            CLASSES,
            name="paper",
            description="The catalogue's frozen blocks, transferred to PLAsTiCC's six supernova "
            "classes. For whole light curves of objects known to be supernovae.",
            recipe=PLASTICC_RECIPE,
            redshift_network="redshift.tflite",
            data={"PLAsTiCC": sizes | {"simulated from train": run.scaled(SIMULATED)}},
            stages=stages,
        ).write(folder)

    def _card(self, classes: Sequence[str], **fields: Any) -> Card:
        prior = dict.fromkeys(classes, 1 / len(classes))  # which the class weights impose
        return Card(
            tree=TREE.for_labels(classes),
            prior=prior,
            network="network.tflite",
            training={"networks": 1},
            seed=self.run.seed,
            **fields,
        )
