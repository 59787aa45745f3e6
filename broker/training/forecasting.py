"""The forecaster that ships."""

from broker.classifier.forecaster import Weights
from broker.training.augment.futures import (
    ORIGIN_SHARES,
    UNTOUCHED_SHARES,
    Futures,
    FutureSimulator,
)
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Part
from broker.training.fit.forecast import calibrated, fit_forecaster
from broker.training.fit.run import Run

N_EXAMPLES, N_VALIDATION, N_STEPS = 700_000, 40_000, 8_000


def trained(data: Datasets, run: Run) -> Weights:
    inputs = data.real, data.plasticc, data.wfd

    def drawn(part: Part, count: int, seed: int, origins: dict[str, float]) -> Futures:
        def make() -> Futures:
            return FutureSimulator(data, part).draw(run.scaled(count), run.seed + seed, origins)

        return Futures(*run.step(f"forecast-{part}", inputs).arrays(lambda: list(make())))

    train = drawn("train", N_EXAMPLES, 1, ORIGIN_SHARES)
    validation = drawn("validation", N_VALIDATION, 2, UNTOUCHED_SHARES)
    fitted = run.step("forecast", train).arrays(
        lambda: list(fit_forecaster(train, run.scaled(N_STEPS), run.seed))
    )
    return calibrated(Weights(*fitted), validation)
