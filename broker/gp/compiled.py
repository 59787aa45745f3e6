"""The default engine: the compiled solver behind the interface of a fit."""

import numpy as np

from broker.arrays import Floats
from broker.gp import kalman
from broker.gp.process import Hyperparameters, Problem


class CompiledFit:
    def __init__(self, problem: Problem, hyperparameters: Hyperparameters | None = None) -> None:
        """Fit the problem, or take its hyperparameters as given."""
        self._problem = problem
        self._bands_aa = np.unique(problem.wavelength_aa)
        self.series = kalman.Series(
            problem.day,
            np.searchsorted(self._bands_aa, problem.wavelength_aa),
            problem.flux,
            problem.noise,
            self._to_bands(self._bands_aa),
        )
        self.hyperparameters = hyperparameters or Hyperparameters(*kalman.optimise(self.series))
        self._theta = self.hyperparameters.variance, self.hyperparameters.time_scale_days

    def _to_bands(self, wavelength_aa: Floats) -> Floats:
        return kalman.matern(self._bands_aa, wavelength_aa, self._problem.wavelength_scale_aa)

    def log_likelihood(self) -> float:
        return kalman.forward(self.series, *self._theta, kalman.new_tape(self.series))

    def mean(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        days, to_bands = mjd - self._problem.start_mjd, self._to_bands(wavelength_aa)
        return self._problem.unit_njy * kalman.posterior_mean(
            self.series, *self._theta, days, to_bands
        )

    def std(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        day, band, flux, noise, band_kernel = self.series
        all_days = np.concatenate([day, mjd - self._problem.start_mjd])
        order = np.argsort(all_days, kind="stable")
        with_places = kalman.Series(
            all_days[order],
            np.concatenate([band, np.zeros(len(mjd), dtype=band.dtype)])[order],
            np.concatenate([flux, np.zeros(len(mjd))])[order],
            np.concatenate([noise, np.full(len(mjd), np.inf)])[order],
            band_kernel,
        )
        jitter = 1e-12 * np.eye(len(band_kernel))  # two surveys' bands can be 4 Å apart
        mix = np.linalg.solve(band_kernel + jitter, self._to_bands(wavelength_aa))
        explained = kalman.explained_variance(with_places, *self._theta, mix)
        left = np.maximum(self.hyperparameters.variance - explained, 0.0)
        return np.asarray(self._problem.unit_njy * np.sqrt(left))
