"""A network's input for a live stream: any light curve, from its second detection on."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from broker.base.arrays import Floats
from broker.classifier import features
from broker.classifier.answer import Status
from broker.classifier.inputs import Inputs
from broker.classifier.paper import REDSHIFT_RANGE
from broker.gp.process import MAX_BANDS, Engine, Problem
from broker.photometry.bands import LSST_AA
from broker.photometry.cosmology import dimming
from broker.photometry.curve import LightCurve
from broker.photometry.upper_limits import doubting_limits

N_REDSHIFT_SCALARS = 4  # these come first, and are all zero when there is no redshift
MAX_FITTED_POINTS = 1_000  # those nearest the peak; it bounds the cost of a long variable


@dataclass(frozen=True)
class LiveRecipe:
    """The grid is centred on the main peak, with steps of 2.5 days there and wider ones far off."""

    bands_aa: tuple[float, ...] = LSST_AA
    window_days: tuple[float, float] = (-100.0, 220.0)
    n_days: int = 48
    warp_days: float = 25.0
    wavelength_scale_aa: float = 6000.0
    time_scale_range: tuple[float, float] = (10.0, 100.0)  # a few points cannot pin it down
    noise_floor: float = 0.01
    min_detections: int = 2
    doubt_limits: bool = False
    kind: Literal["live"] = "live"

    @property
    def n_pixels(self) -> int:
        return self.n_days * len(self.bands_aa)

    @cached_property
    def days(self) -> Floats:
        first, last = np.arcsinh(np.array(self.window_days) / self.warp_days)
        return np.asarray(self.warp_days * np.sinh(np.linspace(first, last, self.n_days)))

    @cached_property
    def wavelengths_aa(self) -> Floats:
        return np.array(self.bands_aa)

    def prepare(self, curve: LightCurve, redshift: float | None, engine: Engine) -> Inputs | Status:
        if np.count_nonzero(curve.detected) < self.min_detections:
            return Status.TOO_FEW_DETECTIONS
        points = curve.mjd, curve.flux_njy, curve.flux_err_njy
        peak = features.main_peak(*points)
        origin = float(curve.mjd[peak])
        start, stop = curve.mjd.searchsorted([origin + day for day in self.window_days]).tolist()
        reach = MAX_FITTED_POINTS // 2
        start, stop = max(start, peak - reach), min(stop, peak + reach)
        fitted = doubting_limits(curve[start:stop]) if self.doubt_limits else curve[start:stop]
        n_bands = len(set(fitted.wavelength_aa.tolist()))
        if n_bands > MAX_BANDS:
            return Status.TOO_MANY_BANDS

        fit = engine(
            Problem.of(fitted, self.wavelength_scale_aa, self.time_scale_range, self.noise_floor)
        )
        times = origin + self.days
        mean, std = fit.mean_and_std(times, self.wavelengths_aa)
        scale = max(float(np.abs(mean).max()), float(curve.flux_err_njy[peak]))
        image = features.channels(mean, std, scale, times - curve.mjd[-1])
        scalars = [
            *_redshift_scalars(redshift, scale),
            min(max(math.log10(scale / 1e4), -2.0), 3.0),
            math.log(fit.hyperparameters.time_scale_days / 30),
            math.log(fit.hyperparameters.variance + 1e-3) / 2 + 1,
            math.asinh(max(fit.log_likelihood() / len(fitted), -300.0)) / 2,
            min(n_bands, 6) / 3 - 1,
            *features.history(*points, peak, start, stop, scale).tolist(),
        ]
        return Inputs(image, np.array(scalars, np.float32), curve, fit, origin)


def _redshift_scalars(redshift: float | None, peak_njy: float) -> list[float]:
    if redshift is None:
        return [0.0] * N_REDSHIFT_SCALARS
    z = min(max(redshift, REDSHIFT_RANGE[0] / 3), REDSHIFT_RANGE[1])
    luminosity = math.log10(peak_njy * dimming(z) / 500)  # about 0 for a type Ia
    return [1.0, math.log(z / 0.3), min(max(1.5 * luminosity, -5.0), 5.0), 2 * math.log1p(z)]
