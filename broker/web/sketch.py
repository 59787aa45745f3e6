"""A small light curve in magnitudes, as shapes for an SVG. It needs no fit and no script."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.forecast import DAYS, Forecast
from broker.photometry.bands import band_name, wavelength_of
from broker.photometry.curve import LightCurve
from broker.plots.captions import date_text
from broker.plots.colours import band_style
from broker.plots.marks import Marks, Points
from broker.plots.scene import forecast_line

WIDTH, HEIGHT = 420, 220
LEFT, RIGHT, TOP, BOTTOM = 36, 412, 8, 198  # of the plot within those
MOST_DAYS = 120.0  # before the last detection
DAYS_BEFORE = 15.0  # the first detection that is shown, for the limits that date its start
MOST_BANDS, MOST_TICKS = 8, 5

_MAGNITUDE_STEPS = (0.2, 0.5, 1, 2, 5, 10, 20, 50)
_DAY_STEPS = (1, 2, 5, 7, 10, 14, 20, 30, 60)
# Around the origin. Bands differ in shape as well as in colour.
_SHAPES = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0 -7 0",
    "m-3 -3h6v6h-6z",
    "m0 -4.5l4.5 4.5l-4.5 4.5l-4.5 -4.5z",
    "m0 -4.5l4 7.5h-8z",
)
_OWN_SHAPES = {"limit": "m-3.5 -3h7l-3.5 6z", "negative": "m-3 -3l6 6m0 -6l-6 6"}


class Tick(NamedTuple):
    at: float
    text: str


class Shapes(NamedTuple):
    kind: str  # that of the marks, or `bars`
    colour: str
    path: str


class Ahead(NamedTuple):
    colour: str
    line: str
    spread: str


@dataclass(frozen=True)
class Sketch:
    shapes: list[Shapes]
    legend: dict[str, Shapes]
    ahead: Ahead | None
    dates: list[Tick]
    magnitudes: list[Tick]
    now_x: float | None
    n_earlier: int  # detections to the left of it


class _Axes(NamedTuple):
    first_mjd: float
    last_mjd: float
    brightest: float
    faintest: float

    def x(self, mjd: Floats | float) -> Floats:
        return np.round(np.interp(mjd, (self.first_mjd, self.last_mjd), (LEFT, RIGHT)), 1)

    def y(self, magnitude: Floats | float) -> Floats:
        """What is off the scale lies on its edge."""
        return np.round(np.interp(magnitude, (self.brightest, self.faintest), (TOP, BOTTOM)), 1)

    def places(self, mjd: Floats, magnitude: Floats) -> list[str]:
        return [f"{x} {y}" for x, y in zip(self.x(mjd), self.y(magnitude), strict=True)]


def sketch_of(
    curve: LightCurve, points: Points, forecast: Forecast | None, now_mjd: float | None
) -> Sketch | None:
    """None without a detection. Flagged points and outliers are drawn pale."""
    seen = curve.mjd[curve.detected]
    if not len(seen):
        return None
    recent = seen[seen >= seen[-1] - MOST_DAYS]
    if forecast and forecast.mjd > seen[-1] + MOST_DAYS:
        forecast = None
    first, last = recent[0] - DAYS_BEFORE, max(seen[-1], forecast.mjd if forecast else 0) + DAYS[-1]
    by_band = {
        band: [marks.within(first, last) for marks in points.marks(band, magnitudes=True)]
        for band in _main_bands(points.measured, first)
    }
    axes = _axes(first, last, [marks for own in by_band.values() for marks in own], forecast)
    shapes, legend = [], {}
    for rank, (band, own) in enumerate(by_band.items()):
        colour, shape = band_style(band, rank)["color"], _SHAPES[rank % len(_SHAPES)]
        legend[band_name(band)] = Shapes("detection", colour, f"M6 6{shape}")
        shapes += [one for marks in own for one in _shapes(marks, axes, colour, shape)]
    return Sketch(
        shapes=sorted(shapes, key=lambda one: one.kind == "detection"),  # those go on top
        legend=legend,
        ahead=_ahead(forecast, axes) if forecast else None,
        dates=[Tick(float(axes.x(t)), date_text(t, "%d %b")) for t in _ticks(axes[:2], _DAY_STEPS)],
        magnitudes=[Tick(float(axes.y(m)), f"{m:g}") for m in _ticks(axes[2:], _MAGNITUDE_STEPS)],
        now_x=float(axes.x(now_mjd)) if now_mjd and first < now_mjd < last else None,
        n_earlier=int((seen < first).sum()),
    )


def _main_bands(curve: LightCurve, first_mjd: float) -> list[float]:
    bands, sizes = np.unique(curve.wavelength_aa[curve.mjd >= first_mjd], return_counts=True)
    return sorted(bands[np.argsort(-sizes, kind="stable")[:MOST_BANDS]].tolist())


def _axes(first: float, last: float, marks: list[Marks], forecast: Forecast | None) -> _Axes:
    """Detections and the forecast set the scale. Limits may stretch it a little to the faint."""

    def values(*kinds: str) -> list[float]:
        return [value for one in marks if one.kind in kinds for value in one.value.tolist()]

    measured = values("detection", "negative") or values("forced", "limit") or [20.0]
    measured += forecast.magnitudes if forecast else ()
    faintest = min(max(measured + values("forced", "limit")), max(measured) + 2)
    margin = max(0.08 * (faintest - min(measured)), 0.3)
    return _Axes(first, last, min(measured) - margin, faintest + margin)


def _ticks(ends: tuple[float, ...], steps: tuple[float, ...]) -> list[float]:
    low, high = ends
    step = next((step for step in steps if (high - low) / step <= MOST_TICKS), steps[-1])
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _shapes(marks: Marks, axes: _Axes, colour: str, shape: str) -> list[Shapes]:
    shown = marks.value >= axes.brightest  # a shallower limit says nothing
    mjd, value, error = marks.mjd[shown], marks.value[shown], marks.error[shown]
    if not len(mjd):
        return []
    shape = _OWN_SHAPES.get(marks.kind, shape)
    tops, bottoms = axes.places(mjd, value - error), axes.y(value + error)
    bars = "".join(f"M{top}V{bottom}" for top, bottom in zip(tops, bottoms, strict=True))
    path = "".join(f"M{place}{shape}" for place in axes.places(mjd, value))
    doubt = "" if marks.use.is_sound else " unsound"
    return [Shapes(f"bars{doubt}", colour, bars), Shapes(marks.kind + doubt, colour, path)]


def _ahead(forecast: Forecast, axes: _Axes) -> Ahead:
    mjd = forecast.mjd + np.array(DAYS)
    middle, low, high = (axes.places(mjd, edge) for edge in forecast_line(forecast, True))
    colour = band_style(wavelength_of(forecast.band), 0)["color"]
    return Ahead(colour, "M" + "L".join(middle), "M" + "L".join([*low, *high[::-1]]) + "z")
