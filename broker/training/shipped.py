"""The live network that ships, and the two models that serve it: `lsst` and `ztf`."""

import hashlib
from dataclasses import asdict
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
from broker.training.fit.starts import Start
from broker.training.fit.teacher import Teacher
from broker.training.kinds import IIN, KILONOVA, OTHER_KINDS, STRANGE, SUPERNOVA_LABELS, TREE
from broker.training.score.real_sky import FOUR_CLASSES

_REPLACED = ("is_photometric", "is_from_catalog")  # by the features of trust, for new models
RECIPE = LiveRecipe(
    noise_floor=0.02,
    min_detections=1,
    clean=True,
    features=tuple(name for name in features.NAMES if name not in _REPLACED),
)
SERVED_OUTPUTS = [*SUPERNOVA_LABELS, *OTHER_KINDS]
OUTPUTS = [*SERVED_OUTPUTS, STRANGE]
N_EXAMPLES, N_STEPS = 2_000_000, 30_000
N_VALIDATION = 20_000
N_REAL_EXAMPLES, N_REAL_STEPS = 100_000, 600
RATE, REAL_RATE = 5e-4, 5e-3
SHALLOW_MAGNITUDE = 21.5

# docs/models/lsst.md gives the sources of these mixes.
KIND_SHARES = {"TDE": 0.03, "kilonova": 0.001, "CV": 0.02}
KIND_SHARES |= {"AGN": 0.26, "star": 0.1, "artefact": 0.0389, "asteroid": 0.0001}
# On its first night an object is far more often junk. The transients share what this leaves.
FIRST_NIGHT_JUNK = {"CV": 0.03, "AGN": 0.15, "star": 0.17, "artefact": 0.2, "asteroid": 0.15}
FLEETING = 2  # a kilonova has that much more of its alerts in the first night than a supernova
STRANGE_SHARE = 0.01
IIN_SHARE = 1 / 7  # of type II
_DEEP = {"Ia": 55.8, "Iax": 2.1, "Ia-91bg": 1.4, "Ibc": 5.9, "II": 33.6, "SLSN-I": 1.2}
_SHALLOW = {"Ia": 70.0, "Iax": 0.4, "Ia-91bg": 0.8, "Ibc": 6.0, "II": 21.4, "SLSN-I": 1.4}

# How often each is drawn as an example.
_DRAWN = {"Ia": 20, "Iax": 4, "Ia-91bg": 3.5, "Ibc": 11, "II": 18, "IIn": 5.5, "SLSN-I": 5}
_DRAWN |= {"TDE": 5, "kilonova": 5, "CV": 5, "AGN": 9, "star": 8, STRANGE: 4}
_DRAWN |= {"artefact": 6.5, "asteroid": 3}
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


def _with_junk(junk: dict[str, float]) -> dict[str, float]:
    transients = sum(share for name, share in SERVED_MIX.items() if name not in junk)
    scale = (1 - sum(junk.values())) / transients
    mix = {name: junk.get(name, round(scale * share, 5)) for name, share in MIX.items()}
    return mix | {KILONOVA: FLEETING * mix[KILONOVA]}


FIRST_NIGHT_MIX = _with_junk(FIRST_NIGHT_JUNK)


class SkyTraining:
    def __init__(self, data: Datasets, run: Run) -> None:
        self.data, self.run = data, run

    @property
    def _inputs(self) -> tuple[object, ...]:
        """What all examples depend on. A recipe's own hash changes once it has been used."""
        return self.data.fingerprint, asdict(RECIPE), OUTPUTS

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
        run, inputs = self.run, (*self._inputs, _DRAWN)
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
            first_night_mix=FIRST_NIGHT_MIX,
        )

    def pretrained(self) -> Start:
        """As in the paper: on real supernovae alone, as they were measured."""
        run, count = self.run, self.run.scaled(N_REAL_EXAMPLES)
        sets = {name: with_forced(self.data.real[name].train) for name in _SETS_TO_PRETRAIN}
        objects = [item for own in sets.values() for item in own]
        plan = Plan(RECIPE, OUTPUTS, [(RealSimulator(objects), _DRAWN_TO_PRETRAIN)])
        inputs = self._inputs, _SETS_TO_PRETRAIN, _DRAWN_TO_PRETRAIN
        examples = run.examples("real-supernovae", lambda: plan, count, run.seed, inputs)
        seed = 1000 * run.seed + 100
        network = live.new_network(examples[0], len(OUTPUTS), seed)
        schedule = live.schedule(run.scaled(N_REAL_STEPS), REAL_RATE)
        sizes = {name: len(own) for name, own in sets.items()} | {"examples": count}
        lesson = Lesson(examples, class_losses, schedule, seed)
        stage = fit_stage(run, "pretrained", network, lesson, sizes)
        return Start(network.get_weights(), RECIPE.features, OUTPUTS, stage.name, [stage])

    def train(self, start: Path | None = None) -> live.Trained:
        """The model in the folder `start` gives its weights, and teaches. Without one, pretrain."""
        if start is None:
            return self.training.train(self.pretrained())
        return self.training.train(Start.of(start), Teacher(start, STRANGE_SHARE))

    def write_models(self, home: Path, trained: live.Trained) -> None:
        folder = home / "lsst"
        self.training.write(
            folder,
            trained,
            description="Six supernova classes and `other`, in any bands, from the first "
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
        deep = {"outputs": _assumed(folder, self.training.validation)}
        (home / "ztf").mkdir(exist_ok=True)
        card.model_copy(update=shallow).write(home / "ztf")
        card.model_copy(update=deep).write(folder)


def _assumed(folder: Path, validation: Batch) -> dict[str, float]:
    """The first night's answers assume a mix of their own, so they are left out."""
    validation = validation[~live.on_first_night(validation.scalars, RECIPE)]
    network = Network((folder / live.NETWORK_FILE).read_bytes())
    odds = network(validation.images, validation.scalars)[:, : len(SERVED_OUTPUTS)]
    labels = [OUTPUTS[label] for label in validation.labels]
    mix = assumed_mix(odds, labels, SERVED_MIX, FOUR_CLASSES)
    return {name: float(f"{share:.4g}") for name, share in mix.items()}
