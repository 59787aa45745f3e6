"""The default engine: the compiled solver behind the interface of a fit."""

from broker.base.arrays import Floats
from broker.gp import kalman
from broker.gp.process import Hyperparameters, Problem


class CompiledFit:
    def __init__(self, problem: Problem, hyperparameters: Hyperparameters | None = None) -> None:
        """Fit the problem, or take its hyperparameters as given."""
        self._problem = p = problem
        self._points = p.day, p.wavelength_aa, p.flux, p.noise, float(p.wavelength_scale_aa)
        self._likelihood: float | None = None
        if hyperparameters is None:
            self._likelihood, variance, days = kalman.optimise(self._points, p.time_scale_range)
            hyperparameters = Hyperparameters(variance, days)
        self.hyperparameters = hyperparameters
        self._theta = hyperparameters.variance, hyperparameters.time_scale_days

    @property
    def series(self) -> kalman.Series:
        return kalman.series_of(self._points)[0]

    def log_likelihood(self) -> float:
        if self._likelihood is None:
            return kalman.forward(self.series, *self._theta, kalman.new_tape(self.series))
        return self._likelihood

    def mean(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        days = mjd - self._problem.start_mjd
        mean = kalman.posterior_mean(self._points, *self._theta, days, wavelength_aa)
        return self._problem.unit_njy * mean

    def mean_and_std(self, mjd: Floats, wavelength_aa: Floats) -> tuple[Floats, Floats]:
        days = mjd - self._problem.start_mjd
        mean, std = kalman.posterior(self._points, *self._theta, days, wavelength_aa)
        return self._problem.unit_njy * mean, self._problem.unit_njy * std
