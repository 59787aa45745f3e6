"""The recipes of the two live models that ship: `lsst`, and `ztf`, which starts from it."""

from pathlib import Path

from broker.classifier.classes import CLASSES
from broker.classifier.live import LiveRecipe
from broker.training.augment.examples import Plan, at_alerts, draw
from broker.training.augment.simulate import PlasticcSimulator, RealSimulator, ZtfSimulator
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Batch, Split
from broker.training.fit import live
from broker.training.fit.fitting import fit
from broker.training.fit.run import Run

RECIPE = LiveRecipe()
ZTF_RECIPE = LiveRecipe(doubt_limits=True)

# Each prior lies between the sky's mix, which would bury the rare classes, and a flat one.
LSST_PRIOR = dict(zip(CLASSES, (0.13, 0.10, 0.10, 0.11, 0.12, 0.09, 0.35), strict=True))
ZTF_PRIOR = {"Ia": 0.42, "Ibc": 0.08, "II": 0.17, "SLSN-I": 0.03, "other": 0.30}

# How often each class is drawn as an example.
_PLASTICC_MIX = dict(zip(CLASSES, (0.22, 0.10, 0.08, 0.14, 0.22, 0.06, 0.18), strict=True))
_CATALOG_MIX = {"Ia": 0.16, "II": 0.14, "Ibc": 0.06}
_ZTF_MIX = {"Ia": 0.24, "II": 0.20, "Ibc": 0.13, "SLSN-I": 0.05}
_ZTF_LIKE_MIX = {"Ia": 0.04, "II": 0.05, "Ibc": 0.05, "SLSN-I": 0.04, "other": 0.20}


def _sizes(split: Split) -> dict[str, int]:
    return {"train": len(split.train), "validation": len(split.validation)}


def write_lsst_model(data: Datasets, run: Run, folder: Path) -> None:
    def real_examples() -> Batch:
        catalog, ztf = map(RealSimulator, data.real_for_training)
        plan = Plan(RECIPE, CLASSES, [(catalog, _CATALOG_MIX), (ztf, _ZTF_MIX)])
        return draw(plan, run.scaled(50_000), run.seed, run.workers)

    def simulated_examples() -> Batch:
        simulator = PlasticcSimulator(data.plasticc.train, data.wfd.train)
        plan = Plan(RECIPE, CLASSES, [(simulator, _PLASTICC_MIX)])
        return draw(plan, run.scaled(700_000), run.seed + 1, run.workers)

    def pretrained(index: int) -> live.Start:
        seed = 1000 * run.seed + 100 + index
        network = live.new_network(real, len(CLASSES), seed)
        schedule = live.schedule(RECIPE, run.scaled(800), 2e-3)
        weights = run.step(f"lsst-real-{index}", real).arrays(
            lambda: fit(network, real, schedule, seed)
        )
        return live.Start(weights, CLASSES)

    real = run.step("lsst-real", data.real_for_training).batch(real_examples)
    # Real supernovae stay among the examples, so that the simulation does not overwrite them.
    examples = Batch.joined(
        [
            run.step("lsst-simulated", data.plasticc.train, data.wfd.train).batch(
                simulated_examples
            ),
            real,
        ]
    )
    validation = run.step("lsst-validation", data.plasticc.validation).batch(
        lambda: at_alerts(data.plasticc.validation, RECIPE, CLASSES)
    )
    schedule = live.schedule(RECIPE, run.scaled(24_000), 2e-3)
    catalog, ztf = data.real_for_training
    live.LiveTraining("lsst", run, RECIPE, LSST_PRIOR, examples, validation, schedule).write(
        folder,
        [pretrained(index) for index in range(live.MEMBERS)],
        description="Six supernova classes and `other`, from the second detection on.",
        data={
            "Open Supernova Catalog": {"train": len(catalog)},
            "ZTF": {"train": len(ztf)},
            "PLAsTiCC": _sizes(data.plasticc),
            "PLAsTiCC wfd": {"train": len(data.wfd.train)},
        },
    )


def write_ztf_model(data: Datasets, run: Run, folder: Path, lsst_folder: Path) -> None:
    classes = list(ZTF_PRIOR)

    def examples() -> Batch:
        # Simulated supernovae come too, or else looking simulated would be the mark of `other`.
        simulated = ZtfSimulator(data.plasticc.train, data.ztf.train)
        sources = ((RealSimulator(data.ztf.train), _ZTF_MIX), (simulated, _ZTF_LIKE_MIX))
        return draw(
            Plan(ZTF_RECIPE, classes, sources), run.scaled(140_000), run.seed + 2, run.workers
        )

    def validation() -> Batch:
        simulated = ZtfSimulator(data.plasticc.validation, data.ztf.validation)
        others = draw(Plan(ZTF_RECIPE, classes, [(simulated, {"other": 1.0})]), 2_000, run.seed + 3)
        return Batch.joined([at_alerts(data.ztf.validation, ZTF_RECIPE, classes), others])

    batches = (
        run.step("ztf-examples", data.plasticc, data.ztf).batch(examples),
        run.step("ztf-validation", data.plasticc, data.ztf).batch(validation),
    )
    schedule = live.schedule(ZTF_RECIPE, run.scaled(2_700), 7e-4)
    live.LiveTraining("ztf", run, ZTF_RECIPE, ZTF_PRIOR, *batches, schedule).write(
        folder,
        live.starts_from(lsst_folder),
        default_for_bands=["ztfg", "ztfr", "ztfi"],
        description="The lsst model, transferred to real ZTF supernovae. Its `other` is simulated.",
        data={"ZTF": _sizes(data.ztf), "PLAsTiCC in ZTF's cadences": _sizes(data.plasticc)},
    )
