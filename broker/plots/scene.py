"""What there is to draw of an object. The figures and the page's charts both start from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.answer import Status
from broker.classifier.choice import default_recipe
from broker.classifier.forecast import Forecast
from broker.classifier.inputs import Inputs
from broker.classifier.questions import Question, Questions
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.photometry.units import njy_per_count
from broker.plots.marks import Points, scaled

MAX_BANDS_DRAWN = 12
WIDEST_ERROR = 0.3  # of the largest flux: a fit that is less sure would only hide the points
MARGIN_DAYS = 30.0
FIT_STEPS, HEATMAP_ROWS = 200, 40

History = Sequence[Mapping[str, Any]]

_recipe = cache(default_recipe)


class Line(NamedTuple):
    """With its 1σ band. A fit's is at the scene's `fit_mjd`, and NaN where it is a guess."""

    middle: Floats
    low: Floats
    high: Floats


class Heatmap(NamedTuple):
    wavelength_aa: Floats
    flux: Floats  # by time and wavelength, against the largest
    sureness: Floats  # from 0 for a guess to 1

    @property
    def lowest(self) -> int:
        """The colour scale runs from this to 1."""
        return -1 if (self.flux * self.sureness < -0.3).any() else 0


def forecast_line(forecast: Forecast, magnitudes: bool) -> Line:
    middle, error = np.array([forecast.magnitudes, forecast.magnitude_errors])
    edges = middle, middle + error, middle - error
    return Line(*(scaled(njy_per_count(edge), magnitudes) for edge in edges))


@dataclass(frozen=True)
class Scene:
    points: Points
    largest_njy: float  # of the cleaned points, and of either sign
    lift_njy: float
    inputs: Inputs | Status
    zero_mjd: float  # the first detection
    whole_mjd: tuple[float, float]
    event_mjd: tuple[float, float]  # the main event, if there is one

    @classmethod
    def of(cls, curve: LightCurve, otherwise_mjd: float) -> Self:
        batch = Questions.of([Question(curve)])
        inputs, cleaned = _recipe().prepare(batch)[0], batch.cleaned
        seen = curve.mjd[curve.detected]
        zero = float(seen[0] if len(seen) else otherwise_mjd)
        whole = event = (float(curve.mjd[0]), float(curve.mjd[-1])) if len(curve) else (zero, zero)
        if isinstance(inputs, Inputs):
            start, stop = inputs.origin_mjd + _recipe().days[[0, -1]]
            inside = seen[(seen >= start) & (seen <= stop)].tolist()
            if len(inside) > 0.7 * len(seen):
                event = (
                    max(whole[0], inside[0] - MARGIN_DAYS),
                    min(whole[1], inside[-1] + MARGIN_DAYS),
                )
        return cls(
            points=Points.of(curve, inputs.fitted if isinstance(inputs, Inputs) else None),
            largest_njy=float(np.abs(cleaned.curves.points.flux_njy).max(initial=1e-30)),
            lift_njy=float(cleaned.lift_njy[0]),
            inputs=inputs,
            zero_mjd=zero,
            whole_mjd=whole,
            event_mjd=event,
        )

    @cached_property
    def bands_aa(self) -> Floats:
        bands, sizes = np.unique(self.points.measured.wavelength_aa, return_counts=True)
        return np.sort(bands[np.argsort(-sizes, kind="stable")[:MAX_BANDS_DRAWN]])

    @cached_property
    def fit_mjd(self) -> Floats:
        if not isinstance(self.inputs, Inputs):
            return np.empty(0)
        start, stop = self.inputs.origin_mjd + _recipe().days[[0, -1]]
        return np.linspace(max(start, self.whole_mjd[0]), min(stop, self.whole_mjd[1]), FIT_STEPS)

    def lines(self, magnitudes: bool) -> list[Line]:
        """One for each band, or none without a fit."""
        if not isinstance(self.inputs, Inputs):
            return []
        means, errors = self.inputs.fit.mean_and_std(self.fit_mjd, self.bands_aa)
        is_sure = errors < WIDEST_ERROR * self.largest_njy
        is_sure &= np.isin(self.bands_aa, self.inputs.fitted.wavelength_aa)
        if magnitudes:  # a magnitude means nothing where the flux could be zero
            is_sure &= means > 1.5 * errors
        return [
            Line(*(scaled(flux, magnitudes) for flux in (mean, mean - error, mean + error)))
            for mean, error in zip(np.where(is_sure, means, np.nan).T, errors.T, strict=True)
        ]

    def heatmap(self) -> Heatmap | None:
        """None without a fit, or with a fit of one night, which has no extent in time."""
        if not isinstance(self.inputs, Inputs) or np.ptp(self.fit_mjd) < NIGHT_DAYS:
            return None
        grid = _recipe().wavelengths_aa
        wavelengths = np.linspace(grid.min(), grid.max(), HEATMAP_ROWS)
        flux, error = np.array(self.inputs.fit.mean_and_std(self.fit_mjd, wavelengths))
        sureness = np.clip(2 - error / self.largest_njy / WIDEST_ERROR, 0, 1)
        return Heatmap(wavelengths, flux / self.largest_njy, sureness)


def answers_in_time(history: History) -> list[Mapping[str, Any]]:
    """One for each time, by the model that gave the current one."""
    by_time = {one["mjd"]: one for one in history if one["model"] == history[-1]["model"]}
    return [by_time[mjd] for mjd in sorted(by_time)]
