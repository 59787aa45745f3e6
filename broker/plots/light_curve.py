"""A light curve as it was fitted, with the points that were left out."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

from broker.classifier.forecast import DAYS, Forecast
from broker.photometry.bands import band_name, wavelength_of
from broker.plots.colours import band_style
from broker.plots.marks import Marks, Use
from broker.plots.scene import Scene, forecast_line
from broker.plots.style import say

MARGIN_MAGNITUDES = 0.4

# A bar with an arrow below it, which no band's marker is like.
_LIMIT = MarkerStyle(
    Path(
        [(-0.5, 0), (0.5, 0), (0, 0), (0, -1.3), (-0.3, -0.8), (0, -1.3), (0.3, -0.8)],
        [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
    )
)
_MINUS = MarkerStyle(Path.make_compound_path(Path.unit_circle(), Path([(-1, 0), (1, 0)])))
_LOOKS: dict[str, dict[str, Any]] = {
    "detection": {},
    "forced": {"mfc": "white", "alpha": 0.55},
    "negative": {"marker": _MINUS, "ms": 8, "mfc": "none"},
    "limit": {"marker": _LIMIT, "ms": 13, "mfc": "none", "alpha": 0.6},
}
_CROSS: dict[str, Any] = {"marker": "x", "ms": 5}
_SET_ASIDE: dict[Use, tuple[str, dict[str, Any]]] = {
    Use.DOUBTED: ("limit, not fitted", _LOOKS["limit"]),
    Use.WILD: ("not fitted", _CROSS),
    Use.FLAGGED: ("not fitted", _CROSS),
}
_SHALLOW = "shallow limit", _LOOKS["limit"]
_PALE = "#999999"


def draw_light_curve(
    axes: Axes,
    scene: Scene,
    span_mjd: tuple[float, float],
    *,
    magnitudes: bool,
    forecast: Forecast | None = None,
) -> None:
    kept, aside = list[Marks](), list[Marks]()
    for rank, band in enumerate(scene.bands_aa):
        style = band_style(band, rank)
        for marks in scene.points.marks(band, magnitudes):
            if not len((shown := marks.within(*span_mjd)).mjd):
                continue
            if shown.use in _SET_ASIDE or shown.are_shallow:
                aside.append(shown)
            else:
                kept.append(shown)
                _marks(axes, shown, scene.zero_mjd, style)
        axes.plot([], [], ls="", ms=4.5, label=band_name(band), **style)
    if not (kept or aside):
        say(axes, "No points to show")
        return
    _keys(axes, kept, aside, magnitudes)
    # The points that bear on the fit set the range, and the others are drawn on its edge.
    values = [value for marks in kept or aside for value in marks.value.tolist()]
    if forecast:
        values += _forecast(axes, forecast, scene.zero_mjd, magnitudes)
    if magnitudes:
        limits = max(values) + MARGIN_MAGNITUDES, min(values) - MARGIN_MAGNITUDES
    else:
        low, high = min(0.0, *values), max(0.0, *values)
        limits = low - 0.08 * (high - low) - 1, high + 0.15 * (high - low) + 1
    days = scene.fit_mjd - scene.zero_mjd
    for band, line in zip(scene.bands_aa, scene.lines(magnitudes), strict=False):
        colour = band_style(band, 0)["color"]
        axes.plot(days, line.middle, color=colour, lw=1.2)
        axes.fill_between(days, line.low, line.high, color=colour, alpha=0.12, lw=0)
    for marks in aside:
        on_edge = np.clip(marks.value, min(limits), max(limits))
        _, look = _look_aside(marks)
        axes.plot(marks.mjd - scene.zero_mjd, on_edge, ls="", color=_PALE, clip_on=False, **look)
    axes.set(ylim=limits, ylabel="AB magnitude" if magnitudes else "Flux (µJy)")
    if not magnitudes:
        axes.yaxis.set_major_formatter(lambda value, _: f"{value / 1000:g}")
        axes.axhline(0, color="#bbbbbb", lw=0.6, zorder=0)


def _look_aside(marks: Marks) -> tuple[str, dict[str, Any]]:
    return _SET_ASIDE.get(marks.use, _SHALLOW)


def _marks(axes: Axes, marks: Marks, zero_mjd: float, style: dict[str, Any]) -> None:
    look: dict[str, Any] = style | {"ls": "", "ms": 4.5, "lw": 0.8} | _LOOKS[marks.kind]
    axes.errorbar(marks.mjd - zero_mjd, marks.value, marks.error, **look)


def _keys(axes: Axes, kept: list[Marks], aside: list[Marks], magnitudes: bool) -> None:
    negative = "negative flux, by its size" if magnitudes else "negative flux"
    for kind, label in (("limit", "5σ limit"), ("negative", negative)):
        if any(marks.kind == kind for marks in kept):
            axes.plot([], [], ls="", color="#333333", label=label, **_LOOKS[kind])
    for label, look in dict(map(_look_aside, aside)).items():
        axes.plot([], [], ls="", color=_PALE, label=label, **look)


def _forecast(axes: Axes, forecast: Forecast, zero_mjd: float, magnitudes: bool) -> list[float]:
    """Returns the values that it drew."""
    line, low, high = forecast_line(forecast, magnitudes)
    days = forecast.mjd + np.array(DAYS) - zero_mjd
    colour = band_style(wavelength_of(forecast.band), 0)["color"]
    axes.plot(days, line, "--", color=colour, lw=1.6, label="forecast")
    axes.fill_between(days, low, high, color=colour, alpha=0.2, lw=0)
    return [*low, *high]
