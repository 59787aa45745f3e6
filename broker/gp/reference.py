"""The paper's own engine, GPflow: the oracle in tests, and `--engine gpflow`."""

import math

import gpflow
import numpy as np

from broker.base.arrays import Floats
from broker.gp.kalman import USUAL_DAYS, VARIANCE_RANGE
from broker.gp.process import Hyperparameters, Problem


class _NoiseColumn(gpflow.functions.Function):  # type: ignore[misc]
    """Each point's own noise, which travels as the third input column."""

    def __call__(self, inputs: Floats) -> Floats:
        return inputs[..., 2:]


class GPflowFit:
    def __init__(self, problem: Problem, hyperparameters: Hyperparameters | None = None) -> None:
        """Fit the problem, or take its hyperparameters as given."""
        self._problem = problem
        start = hyperparameters or Hyperparameters(
            max(float(np.mean(problem.flux**2)), VARIANCE_RANGE[0]), USUAL_DAYS
        )
        time = gpflow.kernels.Matern32(start.variance, start.time_scale_days, active_dims=[0])
        colour = gpflow.kernels.Matern32(1.0, problem.wavelength_scale_aa, active_dims=[1])
        gpflow.set_trainable(colour, False)
        self._model = gpflow.models.GPR(
            (
                np.column_stack([problem.day, problem.wavelength_aa, problem.noise]),
                problem.flux[:, None],
            ),
            time * colour,
            likelihood=gpflow.likelihoods.Gaussian(_NoiseColumn(), variance_lower_bound=1e-12),
        )
        if hyperparameters is None:
            # The same bounds as the compiled engine's, through GPflow's softplus transform.
            bounds = [
                [x + math.log(-math.expm1(-x)) for x in limits]
                for limits in (VARIANCE_RANGE, problem.time_scale_range)
            ]
            gpflow.optimizers.Scipy().minimize(
                self._model.training_loss,
                [time.variance.unconstrained_variable, time.lengthscales.unconstrained_variable],
                bounds=bounds,
            )
        self.hyperparameters = Hyperparameters(
            float(time.variance.numpy()), float(time.lengthscales.numpy())
        )

    def log_likelihood(self) -> float:
        return float(self._model.log_marginal_likelihood())

    def _predict(self, mjd: Floats, wavelength_aa: Floats) -> tuple[Floats, Floats]:
        day, wave = np.meshgrid(mjd - self._problem.start_mjd, wavelength_aa, indexing="ij")
        places = np.column_stack([day.ravel(), wave.ravel(), np.ones(day.size)])
        mean, variance = self._model.predict_f(places)
        return mean.numpy().reshape(day.shape), variance.numpy().reshape(day.shape)

    def mean(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        return self._problem.unit_njy * self._predict(mjd, wavelength_aa)[0]

    def mean_and_std(self, mjd: Floats, wavelength_aa: Floats) -> tuple[Floats, Floats]:
        mean, variance = self._predict(mjd, wavelength_aa)
        unit = self._problem.unit_njy
        return unit * mean, unit * np.sqrt(np.maximum(variance, 0.0))
