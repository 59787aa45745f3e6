"""A light curve as it was fitted, with the points that were left out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from broker.base.arrays import Floats
from broker.gp.process import Fit
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.units import DETECTION_SNR, MAGNITUDES_PER_FRACTION, NJY_ZERO_POINT
from broker.plots.style import band_style, say

MAX_BANDS_DRAWN = 12
MARGIN_MAGNITUDES = 0.4
WIDEST_ERROR = 0.3  # of the largest flux: a fit that is less sure would only hide the points

Scale = Callable[[Floats], Floats]


class Drawn(NamedTuple):
    points: LightCurve
    left_out: LightCurve  # flagged or wild
    fit: Fit | None
    fit_mjd: Floats  # where to draw it
    zero_mjd: float

    @property
    def largest_njy(self) -> float:
        return float(np.abs(self.points.flux_njy).max(initial=1e-30))


def _magnitude(flux_njy: Floats) -> Floats:
    return np.asarray(NJY_ZERO_POINT - 2.5 * np.log10(np.maximum(flux_njy, 1e-3)))


def draw_light_curve(axes: Axes, drawn: Drawn, *, magnitudes: bool) -> None:
    scale: Scale = _magnitude if magnitudes else np.asarray
    bands, sizes = np.unique(drawn.points.wavelength_aa, return_counts=True)
    bands = np.sort(bands[np.argsort(-sizes, kind="stable")[:MAX_BANDS_DRAWN]])
    values: list[float] = []
    for rank, band in enumerate(bands):
        own = drawn.points[drawn.points.wavelength_aa == band]
        values += _band(axes, own, drawn.zero_mjd, band_style(band, rank), magnitudes)
    if not values:
        say(axes, "No points to show")
        return
    # The points that were fitted alone set the range.
    low, high = axes.get_ylim()
    limits = low, high + 0.08 * (high - low)
    if magnitudes:
        limits = max(values) + MARGIN_MAGNITUDES, min(values) - MARGIN_MAGNITUDES
    if drawn.fit:
        _fit(axes, drawn, drawn.fit, bands, magnitudes)
    if len(out := drawn.left_out):
        edge_on = np.clip(scale(out.flux_njy), min(limits), max(limits))
        look: dict[str, Any] = {"color": "#777777", "ms": 5, "clip_on": False}
        axes.plot(out.mjd - drawn.zero_mjd, edge_on, "x", label="not fitted", **look)
    axes.set(ylim=limits, ylabel="AB magnitude" if magnitudes else "Flux (µJy)")
    if not magnitudes:
        axes.yaxis.set_major_formatter(lambda value, _: f"{value / 1000:g}")
        axes.axhline(0, color="#bbbbbb", lw=0.6, zorder=0)


def _band(
    axes: Axes, curve: LightCurve, zero_mjd: float, style: dict[str, Any], magnitudes: bool
) -> list[float]:
    """Returns the values that it drew."""
    scale: Scale = _magnitude if magnitudes else np.asarray
    mjd, wavelength, flux, err, detected = curve.columns
    is_limit = ~detected & ((flux < 3 * err) if magnitudes else (flux == 0))
    usable = ~is_limit & ((flux > 0) | (not magnitudes))
    bars = MAGNITUDES_PER_FRACTION * err / np.maximum(flux, err) if magnitudes else err
    common: dict[str, Any] = style | {"ls": "", "ms": 4.5, "lw": 0.8}
    filled: dict[str, Any] = {"label": band_name(wavelength[0])}
    hollow: dict[str, Any] = {"mfc": "white", "alpha": 0.55}
    for keep, look in ((usable & detected, filled), (usable & ~detected, hollow)):
        axes.errorbar(mjd[keep] - zero_mjd, scale(flux[keep]), bars[keep], **common, **look)
    limits = scale(DETECTION_SNR * err[is_limit])
    axes.plot(mjd[is_limit] - zero_mjd, limits, ls="", marker=11, alpha=0.5, color=style["color"])
    return [*scale(flux[usable]), *limits]


def _fit(axes: Axes, drawn: Drawn, fit: Fit, bands: Floats, magnitudes: bool) -> None:
    scale: Scale = _magnitude if magnitudes else np.asarray
    days = drawn.fit_mjd - drawn.zero_mjd
    means, errors = fit.mean_and_std(drawn.fit_mjd, bands)
    for rank, band in enumerate(bands):
        mean, error = means[:, rank], errors[:, rank]
        mean = np.where(error < WIDEST_ERROR * drawn.largest_njy, mean, np.nan)
        if magnitudes:  # a magnitude means nothing where the flux could be zero
            mean = np.where(mean > 1.5 * error, mean, np.nan)
        colour = band_style(band, rank)["color"]
        axes.plot(days, scale(mean), color=colour, lw=1.2)
        axes.fill_between(
            days, scale(mean - error), scale(mean + error), color=colour, alpha=0.12, lw=0
        )
