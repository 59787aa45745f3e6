"""Fit a batch of light curves, and read each fit out on a grid of times and wavelengths."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import nogil
from broker.gp import kalman
from broker.gp.compiled import CompiledFit
from broker.gp.process import Engine, Problem, scaled
from broker.photometry.curve import Columns
from broker.photometry.curves import Curves, points_between


class Kernel(NamedTuple):
    """What is fixed beforehand, as `Problem.of` takes it."""

    wavelength_scale_aa: float
    time_scale_range: tuple[float, float]
    noise_floor: float


class Fits(NamedTuple):
    """An entry for each light curve."""

    log_likelihood: Floats
    variance: Floats
    time_scale_days: Floats
    mean: Floats  # this and the next are in nJy, shaped (curves, times, wavelengths)
    std: Floats


def fit_all(
    curves: Curves, kernel: Kernel, mjd: Floats, wavelength_aa: Floats, engine: Engine
) -> Fits:
    """`mjd` has a row of rising times for each curve. No curve may be empty."""
    optima, grids = np.empty((3, len(curves))), np.empty((2, *mjd.shape, len(wavelength_aa)))
    if engine is CompiledFit:
        _solve(curves.points.columns, curves.starts, *kernel, mjd, wavelength_aa, optima, grids)
    else:
        for row, curve in enumerate(curves):
            fit = engine(Problem.of(curve, *kernel))
            found = fit.hyperparameters
            optima[:, row] = fit.log_likelihood(), found.variance, found.time_scale_days
            grids[:, row] = fit.mean_and_std(mjd[row], wavelength_aa)
    return Fits(*optima, *grids)


@nogil
def _solve(
    measured: Columns,
    starts: Ints,
    scale_aa: float,
    scale_range: tuple[float, float],
    noise_floor: float,
    grid_mjd: Floats,
    grid_aa: Floats,
    optima: Floats,
    grids: Floats,
) -> None:
    """What `CompiledFit` does for each, without returning to Python."""
    for row in range(len(grid_mjd)):
        mjd, wavelength, flux_njy, err_njy, _ = points_between(measured, starts, row)
        unit_njy, flux, noise = scaled(flux_njy, err_njy, noise_floor)
        points = mjd - mjd[0], wavelength, flux, noise, scale_aa
        likelihood, variance, scale_days = kalman.optimise(points, scale_range)
        optima[0, row], optima[1, row], optima[2, row] = likelihood, variance, scale_days
        days = grid_mjd[row] - mjd[0]
        mean, std = kalman.posterior(points, variance, scale_days, days, grid_aa)
        for t in range(mean.shape[0]):
            for w in range(mean.shape[1]):
                grids[0, row, t, w] = unit_njy * mean[t, w]
                grids[1, row, t, w] = unit_njy * std[t, w]
