"""The heatmap: a fit's mean flux on a grid of time and wavelength (paper §3.2, §6.5)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from broker.base.arrays import Floats
from broker.gp.process import Fit


@dataclass(frozen=True)
class Grid:
    first_day: float
    day_step: float
    n_days: int
    first_aa: float
    last_aa: float
    n_wavelengths: int
    wavelength_scale_aa: float  # the kernel's fixed ℓ_λ

    @cached_property
    def days(self) -> Floats:
        return self.first_day + self.day_step * np.arange(self.n_days, dtype=np.float64)

    @cached_property
    def wavelengths_aa(self) -> Floats:
        return np.linspace(self.first_aa, self.last_aa, self.n_wavelengths)


CATALOG_GRID = Grid(-10.0, 1.0, 120, 2085.73, 12355.0, 25, 2567.32)
PLASTICC_GRID = Grid(-5.0, 1.0, 120, 3751.36, 9711.53, 25, 2980.09)


def heatmap(fit: Fit, grid: Grid, origin_mjd: float) -> Floats:
    """The mean flux over its maximum, with negative flux as zero, so within 0 to 1."""
    flux = np.maximum(fit.mean(origin_mjd + grid.days, grid.wavelengths_aa), 0.0)
    peak = flux.max()
    return np.asarray(flux / peak if peak > 0 else flux)
