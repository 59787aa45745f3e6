"""The default engine: the compiled solver behind the interface of a fit."""

from broker.base.arrays import Floats
from broker.gp import kalman
from broker.gp.process import Hyperparameters, Problem


class CompiledFit:
    def __init__(self, problem: Problem, hyperparameters: Hyperparameters | None = None) -> None:
        """Fit the problem, or take its hyperparameters as given."""
        self._problem = p = problem
        self._bands_aa, band, kernel = kalman.index_bands(p.wavelength_aa, p.wavelength_scale_aa)
        self.series = kalman.Series(p.day, band, p.flux, p.noise, kernel)
        self._likelihood: float | None = None
        if hyperparameters is None:
            self._likelihood, variance, days = kalman.optimise(self.series, p.time_scale_range)
            hyperparameters = Hyperparameters(variance, days)
        self.hyperparameters = hyperparameters
        self._theta = hyperparameters.variance, hyperparameters.time_scale_days

    def log_likelihood(self) -> float:
        if self._likelihood is None:
            return kalman.forward(self.series, *self._theta, kalman.new_tape(self.series))
        return self._likelihood

    def _places(self, mjd: Floats, wavelength_aa: Floats) -> tuple[Floats, Floats]:
        to_bands = kalman.matern(self._bands_aa, wavelength_aa, self._problem.wavelength_scale_aa)
        return mjd - self._problem.start_mjd, to_bands

    def mean(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        mean = kalman.posterior_mean(self.series, *self._theta, *self._places(mjd, wavelength_aa))
        return self._problem.unit_njy * mean

    def mean_and_std(self, mjd: Floats, wavelength_aa: Floats) -> tuple[Floats, Floats]:
        mean, std = kalman.posterior(self.series, *self._theta, *self._places(mjd, wavelength_aa))
        return self._problem.unit_njy * mean, self._problem.unit_njy * std
