"""A light curve as it was fitted, with the points that were left out."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

from broker.classifier.forecast import DAYS, Forecast
from broker.photometry.bands import band_name, wavelength_of
from broker.plots.colours import band_style
from broker.plots.scene import Marks, Scene, forecast_line, scaled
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
_LABELS = {"negative": "negative flux, by its size", "limit": "5σ limit"}


def draw_light_curve(
    axes: Axes,
    scene: Scene,
    span_mjd: tuple[float, float],
    *,
    magnitudes: bool,
    forecast: Forecast | None = None,
) -> None:
    values: list[float] = []
    kinds = set()
    for rank, band in enumerate(scene.bands_aa):
        style = band_style(band, rank)
        for marks in scene.marks(band, magnitudes):
            keep = (marks.mjd >= span_mjd[0]) & (marks.mjd <= span_mjd[1])
            shown = Marks(marks.kind, marks.mjd[keep], marks.value[keep], marks.error[keep])
            _marks(axes, shown, scene.zero_mjd, style)
            values += shown.value.tolist()
            kinds |= {marks.kind} if keep.any() else set()
        axes.plot([], [], ls="", ms=4.5, label=band_name(band), **style)
    if not values:
        say(axes, "No points to show")
        return
    for kind in sorted(kinds & _LABELS.keys()):
        axes.plot([], [], ls="", color="#555555", label=_LABELS[kind], **_LOOKS[kind])
    if forecast:
        values += _forecast(axes, forecast, scene.zero_mjd, magnitudes)
    # The points that were fitted alone set the range.
    low, high = axes.get_ylim()
    limits = low, high + 0.08 * (high - low)
    if magnitudes:
        limits = max(values) + MARGIN_MAGNITUDES, min(values) - MARGIN_MAGNITUDES
    days = scene.fit_mjd - scene.zero_mjd
    for band, line in zip(scene.bands_aa, scene.lines(magnitudes), strict=False):
        colour = band_style(band, 0)["color"]
        axes.plot(days, line.middle, color=colour, lw=1.2)
        axes.fill_between(days, line.low, line.high, color=colour, alpha=0.12, lw=0)
    out = scene.left_out
    if len(out := out[(out.mjd >= span_mjd[0]) & (out.mjd <= span_mjd[1])]):
        edge_on = np.clip(scaled(out.flux_njy, magnitudes), min(limits), max(limits))
        look: dict[str, Any] = {"color": "#777777", "ms": 5, "clip_on": False}
        axes.plot(out.mjd - scene.zero_mjd, edge_on, "x", label="not fitted", **look)
    axes.set(ylim=limits, ylabel="AB magnitude" if magnitudes else "Flux (µJy)")
    if not magnitudes:
        axes.yaxis.set_major_formatter(lambda value, _: f"{value / 1000:g}")
        axes.axhline(0, color="#bbbbbb", lw=0.6, zorder=0)


def _marks(axes: Axes, marks: Marks, zero_mjd: float, style: dict[str, Any]) -> None:
    look: dict[str, Any] = style | {"ls": "", "ms": 4.5, "lw": 0.8} | _LOOKS[marks.kind]
    axes.errorbar(marks.mjd - zero_mjd, marks.value, marks.error, **look)


def _forecast(axes: Axes, forecast: Forecast, zero_mjd: float, magnitudes: bool) -> list[float]:
    """Returns the values that it drew."""
    line, low, high = forecast_line(forecast, magnitudes)
    days = forecast.mjd + np.array(DAYS) - zero_mjd
    colour = band_style(wavelength_of(forecast.band), 0)["color"]
    axes.plot(days, line, "--", color=colour, lw=1.6, label="forecast")
    axes.fill_between(days, low, high, color=colour, alpha=0.2, lw=0)
    return [*low, *high]
