"""The forecasters that ship."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from broker.classifier.card import Stage
from broker.classifier.forecaster import Weights
from broker.classifier.tree import SUPERNOVA_FORECAST
from broker.training.augment.futures import (
    CLASS_SHARES,
    ORIGIN_SHARES,
    UNTOUCHED_SHARES,
    FuturePlan,
    Futures,
    FutureSimulator,
)
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Part
from broker.training.data.shards import Shards, joined
from broker.training.fit import forecast
from broker.training.fit.fingerprint import named_with_hash
from broker.training.fit.fitting import fit_stage
from broker.training.fit.run import Run
from broker.training.kinds import KILONOVA, TDE

STAGES_FILE = "stages.json"  # where each forecaster's weights came from, as on a model's card
STAGES = TypeAdapter(dict[str, list[Stage]])
VALIDATION_SHARE = 0.06  # of the number of training examples


class Subject(NamedTuple):
    name: str  # as the tree has it
    labels: Mapping[str, float]
    origins: Mapping[str, float]
    validation_origins: Mapping[str, float]
    n_examples: int
    n_steps: int


_MOVED = {
    "plasticc, moved": 0.15,
    "real, in Rubin's cadences": 0.5,
    "real, in other cadences": 0.35,
}
_SEEN_OR_MOVED = _MOVED | {"ztf, varied": 0.5, "plasticc, moved": 0.6}
SUBJECTS = (
    Subject(SUPERNOVA_FORECAST, CLASS_SHARES, ORIGIN_SHARES, UNTOUCHED_SHARES, 700_000, 8_000),
    Subject(TDE, {TDE: 1}, _SEEN_OR_MOVED, _SEEN_OR_MOVED, 60_000, 600),
    Subject(KILONOVA, {KILONOVA: 1}, _MOVED, _MOVED, 60_000, 800),
)


def read_stages(folder: Path) -> dict[str, list[Stage]]:
    """By forecaster. A folder from before 0.4.0 has none."""
    path = folder / STAGES_FILE
    return STAGES.validate_json(path.read_bytes()) if path.exists() else {}


def write_forecasters(data: Datasets, run: Run, folder: Path, start: Path | None = None) -> None:
    """Train each afresh, or go on from the forecasters in the folder `start`."""
    stages = read_stages(start) if start else {}

    @cache
    def simulator(part: Part) -> FutureSimulator:
        return FutureSimulator(data, part)

    def drawn(subject: Subject, part: Part) -> Shards:
        count, seed, origins = subject.n_examples, run.seed + 1, subject.origins
        if part == "validation":
            count, seed = round(VALIDATION_SHARE * count), run.seed + 2
            origins = subject.validation_origins
        return run.examples(
            f"forecast-{subject.name}-{part}",
            lambda: FuturePlan(simulator(part), origins, subject.labels),
            run.scaled(count),
            seed,
            subject,
            data.fingerprint,
        )

    for subject in SUBJECTS:
        name, examples, origin = subject.name, drawn(subject, "train"), None
        if start:
            weights = Weights.read(start / f"{name}.npz")
            scaling, network = weights.scaling, forecast.network_with(weights)
            origin = named_with_hash(start / f"{name}.npz")
        else:
            scaling = forecast.scaling_of(examples)
            network = forecast.new_network(scaling, run.seed)
        lesson = forecast.lesson(examples, run.scaled(subject.n_steps), run.seed)
        sizes = data.training_sizes | {"examples": run.scaled(subject.n_examples)}
        stage = fit_stage(run, f"forecast-{name}", network, lesson, sizes, origin)
        stages[name] = [*stages.get(name, []), stage]
        validation = Futures(**joined(list(drawn(subject, "validation"))))
        forecast.calibrated(forecast.weights_of(network, scaling), validation).write(folder, name)
        (folder / STAGES_FILE).write_bytes(STAGES.dump_json(stages, indent=2) + b"\n")
