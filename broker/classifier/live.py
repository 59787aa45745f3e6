"""A network's input for a live stream: any light curve that has a detection."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import nogil
from broker.classifier.answer import Status
from broker.classifier.channels import channels
from broker.classifier.features import NAMES, features_of
from broker.classifier.features.evidence import Evidence
from broker.classifier.format_1 import FORMAT_1_FEATURES, doubting_limits
from broker.classifier.inputs import Prepared
from broker.classifier.questions import Questions
from broker.gp.compiled import CompiledFit
from broker.gp.process import MAX_BANDS, Engine, Fit, Hyperparameters, Problem
from broker.gp.together import Kernel, fit_all
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import Columns
from broker.photometry.curves import Curves, points_between
from broker.photometry.peak import main_peak

MAX_FITTED_POINTS = 1_000  # those nearest the peak; it bounds the cost of a long variable


@nogil
def _windows(points: Columns, starts: Ints, first_day: float, last_day: float) -> Ints:
    """The places of each curve's peak, of its first point to fit, and of the one after its last."""
    places, reach = np.empty((3, len(starts) - 1), np.int64), MAX_FITTED_POINTS // 2
    for row in range(len(starts) - 1):
        mjd, _, flux, err, _ = points_between(points, starts, row)
        peak = main_peak(mjd, flux, err)
        start = max(int(np.searchsorted(mjd, mjd[peak] + first_day)), peak - reach)
        stop = min(int(np.searchsorted(mjd, mjd[peak] + last_day)), peak + reach)
        for i, place in enumerate((peak, start, stop)):
            places[i, row] = starts[row] + place
    return places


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
    clean: bool = False  # and correct for dust
    doubt_limits: bool = False  # the only cleaning of format 1
    features: tuple[str, ...] = FORMAT_1_FEATURES
    kind: Literal["live"] = "live"

    def __post_init__(self) -> None:
        if unknown := [name for name in self.features if name not in NAMES]:
            raise ValueError(f"this release has no feature {unknown[0]!r}")

    @property
    def reads_redshift_errors(self) -> bool:
        """A network that does not would take a rough photo-z at its word."""
        return "redshift_error" in self.features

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

    def prepare(self, batch: Questions, engine: Engine = CompiledFit) -> Prepared:
        """Make the network's inputs. Serving, the pages and training all come through here."""
        points = batch.curves.points
        has_enough = batch.curves.count(points.detected & ~points.flagged) >= self.min_detections
        statuses = [Status.CLASSIFIED if ok else Status.TOO_FEW_DETECTIONS for ok in has_enough]
        return self._prepare(batch, np.flatnonzero(has_enough), statuses, engine)

    def _prepare(
        self, whole: Questions, rows: Ints, statuses: list[Status], engine: Engine
    ) -> Prepared:
        batch = whole.chosen(rows)
        measured = batch.curves.unflagged()
        curves = batch.without_dust if self.clean else measured
        peak, start, stop = _windows(curves.points.columns, curves.starts, *self.window_days)
        fitted = curves.between(start, stop)
        if self.doubt_limits:
            fitted = Curves.of(list(map(doubting_limits, fitted)))
        if (is_too_wide := fitted.n_bands(MAX_BANDS + 1) > MAX_BANDS).any():
            for row in rows[is_too_wide]:
                statuses[row] = Status.TOO_MANY_BANDS
            return self._prepare(whole, rows[~is_too_wide], statuses, engine)

        mjd, kernel = curves.points.mjd, self._kernel
        grid_mjd = mjd[peak, None] + self.days
        fits = fit_all(fitted, kernel, grid_mjd, self.wavelengths_aa, engine)
        scale_njy = np.maximum(np.abs(fits.mean).max(axis=(1, 2)), curves.points.flux_err_njy[peak])
        evidence = Evidence(batch, measured, curves, peak, start, stop, fitted, fits, scale_njy)

        def fit_of(i: int) -> Fit:
            found = Hyperparameters(float(fits.variance[i]), float(fits.time_scale_days[i]))
            return CompiledFit(Problem.of(fitted[i], *kernel), found)

        return Prepared(
            statuses=statuses,
            rows=rows,
            images=channels(fits.mean, fits.std, scale_njy, grid_mjd - mjd[curves.last, None]),
            scalars=features_of(evidence, self.features),
            used=measured,
            fitted=fitted,
            origin_mjd=mjd[peak],
            fit_of=fit_of,
        )

    @property
    def _kernel(self) -> Kernel:
        return Kernel(self.wavelength_scale_aa, self.time_scale_range, self.noise_floor)
