"""The live network that ships, and the two models that serve it: `lsst` and `ztf`."""

import hashlib
from functools import cached_property
from pathlib import Path

from broker.classifier import features
from broker.classifier.card import Card, SharedNetwork
from broker.classifier.classes import OTHER
from broker.classifier.live import LiveRecipe
from broker.classifier.network import Network
from broker.training.augment.examples import Plan, at_alerts, draw
from broker.training.augment.population import with_forced
from broker.training.augment.simulate import RealSimulator
from broker.training.augment.sky import SkySimulator
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Batch, Part
from broker.training.fit import live
from broker.training.fit.fitting import Lesson, class_losses, fit_stage
from broker.training.fit.leaning import assumed_mix
from broker.training.fit.run import Run
from broker.training.kinds import IIN, OTHER_KINDS, STRANGE, SUPERNOVA_LABELS, TREE
from broker.training.score.real_sky import FOUR_CLASSES

_REPLACED = ("is_photometric", "is_from_catalog")  # by the features of trust, for new models
RECIPE = LiveRecipe(
    noise_floor=0.02,
    clean=True,
    features=tuple(name for name in features.NAMES if name not in _REPLACED),
)
SERVED_OUTPUTS = [*SUPERNOVA_LABELS, *OTHER_KINDS]
OUTPUTS = [*SERVED_OUTPUTS, STRANGE]
SEEDS = 3  # a network for each; their logits are averaged
N_EXAMPLES, N_STEPS = 1_500_000, 30_000  # the shipped network was trained at `--scale 5`
N_VALIDATION = 20_000
N_REAL_EXAMPLES, N_REAL_STEPS = 100_000, 600
RATE, REAL_RATE = 2e-3, 5e-3
SHALLOW_MAGNITUDE = 21.5
# Few deep examples lack so many bands, and the network is too sure of them. With this weight, its
# surest calls of PLAsTiCC's validation objects, cut to one or two bands, are right about as stated.
FEW_BANDS_WEIGHT = 0.75

# docs/models/lsst.md gives the sources of these mixes.
KIND_SHARES = {"TDE": 0.03, "kilonova": 0.001, "CV": 0.02}
KIND_SHARES |= {"AGN": 0.26, "star": 0.1, "artefact": 0.039}
STRANGE_SHARE = 0.01
IIN_SHARE = 1 / 7  # of type II
_DEEP = {"Ia": 55.8, "Iax": 2.1, "Ia-91bg": 1.4, "Ibc": 5.9, "II": 33.6, "SLSN-I": 1.2}
_SHALLOW = {"Ia": 70.0, "Iax": 0.4, "Ia-91bg": 0.8, "Ibc": 6.0, "II": 21.4, "SLSN-I": 1.4}

# How often each is drawn as an example.
_DRAWN = {"Ia": 20, "Iax": 4, "Ia-91bg": 3.5, "Ibc": 11, "II": 18, "IIn": 5.5, "SLSN-I": 5}
_DRAWN |= {"TDE": 5, "kilonova": 3.5, "CV": 5, "AGN": 9, "star": 8, "artefact": 3, STRANGE: 4}
_SETS_TO_PRETRAIN = ("catalog", "ztf", "deep_ia")
_DRAWN_TO_PRETRAIN = {"Ia": 4, "II": 3, "IIn": 0.7, "Ibc": 2, "SLSN-I": 0.5}


def _prior(supernovae: dict[str, float]) -> dict[str, float]:
    other = sum(KIND_SHARES.values())
    scale = (1 - other) / sum(supernovae.values())
    shares = {name: scale * share for name, share in supernovae.items()} | {OTHER: other}
    return {name: round(share, 4) for name, share in shares.items()}


LSST_PRIOR, ZTF_PRIOR = _prior(_DEEP), _prior(_SHALLOW)
_TYPE_II = {"II": (1 - IIN_SHARE) * LSST_PRIOR["II"], IIN: IIN_SHARE * LSST_PRIOR["II"]}
SERVED_MIX = {name: (LSST_PRIOR | _TYPE_II | KIND_SHARES)[name] for name in SERVED_OUTPUTS}
MIX = SERVED_MIX | {STRANGE: STRANGE_SHARE}


class SkyTraining:
    def __init__(self, data: Datasets, run: Run) -> None:
        self.data, self.run = data, run

    def _plan(self, part: Part) -> Plan:
        return Plan(RECIPE, OUTPUTS, [(SkySimulator(self.data, part), _DRAWN)])

    @cached_property
    def _real_ztf(self) -> Batch:
        """Validation objects, untouched."""
        real = self.data.real
        objects = [*real["ztf"].validation, *real["alerts"].validation]
        return at_alerts(objects, RECIPE, SERVED_OUTPUTS)

    def _validation(self) -> Batch:
        run = self.run
        drawn = draw(self._plan("validation"), run.scaled(N_VALIDATION), run.seed + 2, run.workers)
        return Batch.joined([drawn, self._real_ztf])

    @cached_property
    def training(self) -> live.LiveTraining:
        run, inputs = self.run, (self.data.fingerprint, RECIPE, OUTPUTS, _DRAWN)
        count = run.scaled(N_EXAMPLES)
        return live.LiveTraining(
            name="lsst",
            run=run,
            recipe=RECIPE,
            mix=MIX,
            examples=run.examples(
                "examples", lambda: self._plan("train"), count, run.seed + 1, inputs
            ),
            objects=self.data.training_sizes,
            validation=run.step("validation", N_VALIDATION, inputs).batch(self._validation),
            schedule=live.schedule(run.scaled(N_STEPS), RATE),
        )

    def pretrained(self, index: int) -> live.Start:
        """As in the paper: on real supernovae alone, as they were measured."""
        run, count = self.run, self.run.scaled(N_REAL_EXAMPLES)
        sets = {name: with_forced(self.data.real[name].train) for name in _SETS_TO_PRETRAIN}
        objects = [item for own in sets.values() for item in own]
        plan = Plan(RECIPE, OUTPUTS, [(RealSimulator(objects), _DRAWN_TO_PRETRAIN)])
        inputs = self.data.fingerprint, _SETS_TO_PRETRAIN, RECIPE, OUTPUTS, _DRAWN_TO_PRETRAIN
        examples = run.examples("real-supernovae", lambda: plan, count, run.seed, inputs)
        seed = 1000 * run.seed + 100 + index
        network = live.new_network(examples[0], len(OUTPUTS), seed)
        schedule = live.schedule(run.scaled(N_REAL_STEPS), REAL_RATE)
        sizes = {name: len(own) for name, own in sets.items()} | {"examples": count}
        lesson = Lesson(examples, class_losses, schedule, seed)
        stage = fit_stage(run, f"pretrained-{index}", network, lesson, sizes)
        return live.Start(network.get_weights(), OUTPUTS, stage.name, [stage])

    def members(self, start: Path | None = None) -> list[live.Member]:
        """They go on from the model in the folder `start`, or else are pretrained first."""
        starts = live.starts_from(start) if start else map(self.pretrained, range(SEEDS))
        return [self.training.member(index, own) for index, own in enumerate(starts)]

    def write_models(self, home: Path, members: list[live.Member]) -> None:
        folder = home / "lsst"
        self.training.write(
            folder,
            members,
            description="Six supernova classes and `other`, in any bands, from the second "
            "detection on. Its prior is a deep survey's.",
            tree=TREE,
            prior=LSST_PRIOR,
            outputs=SERVED_MIX,
            data={
                n: {"train": len(s.train), "validation": len(s.validation)}
                for n, s in self.data.splits.items()
                if s.train
            },
        )
        card = Card.read(folder)
        sha256 = hashlib.sha256((folder / live.NETWORK_FILE).read_bytes()).hexdigest()
        shallow = {
            "name": "ztf",
            "description": "The network of `lsst`, calibrated for a shallow survey.",
            "shared_network": SharedNetwork(model="lsst", sha256=sha256),
            "prior": ZTF_PRIOR,
            "outputs": _assumed(folder, self._real_ztf),
            "default_to_magnitude": SHALLOW_MAGNITUDE,
        }
        deep = {
            "outputs": _assumed(folder, self.training.validation),
            "few_bands_weight": FEW_BANDS_WEIGHT,
        }
        (home / "ztf").mkdir(exist_ok=True)
        card.model_copy(update=shallow).write(home / "ztf")
        card.model_copy(update=deep).write(folder)


def _assumed(folder: Path, validation: Batch) -> dict[str, float]:
    network = Network((folder / live.NETWORK_FILE).read_bytes())
    odds = network(validation.images, validation.scalars)[:, : len(SERVED_OUTPUTS)]
    labels = [OUTPUTS[label] for label in validation.labels]
    mix = assumed_mix(odds, labels, SERVED_MIX, FOUR_CLASSES)
    return {name: float(f"{share:.4g}") for name, share in mix.items()}
