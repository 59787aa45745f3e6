"""One object: its light curve, heatmap and probabilities on one time axis, and its spectrum."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from broker.base.arrays import Floats
from broker.classifier.card import Card
from broker.classifier.classes import in_usual_order
from broker.classifier.inputs import Inputs
from broker.classifier.live import LiveRecipe
from broker.classifier.model import model_folder, shipped_models
from broker.context.record import NO_CONTEXT
from broker.gp.compiled import CompiledFit
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.units import DETECTION_SNR, NJY_ZERO_POINT
from broker.plots.style import band_style, class_style, new_figure

History = Sequence[Mapping[str, Any]]
MAX_BANDS_DRAWN = 12


def object_figure(
    curve: LightCurve,
    history: History,
    *,
    magnitudes: bool = False,
    whole: bool = False,
    narrow: bool = False,
) -> Figure:
    figure = new_figure(*((4.6, 8.2) if narrow else (9.0, 8.0)))
    draw_object(figure, curve, history, magnitudes=magnitudes, whole=whole, narrow=narrow)
    return figure


def draw_object(
    figure: Figure | SubFigure,
    curve: LightCurve,
    history: History,
    *,
    magnitudes: bool = False,
    whole: bool = False,
    narrow: bool = False,
) -> None:
    """Shows the main event, or with `whole` all that is stored."""
    model = history[-1]["model"]
    recipe = Card.read(model_folder(model)).recipe if model in shipped_models() else LiveRecipe()
    prepared = recipe.prepare(curve, NO_CONTEXT, CompiledFit)
    inputs = prepared if isinstance(prepared, Inputs) else None
    seen = curve.mjd[curve.detected]
    zero = float(seen[0] if len(seen) else history[-1]["mjd"])
    first, last = (curve.mjd[0], curve.mjd[-1]) if len(curve) else (zero, zero)
    times = np.empty(0)
    if inputs:
        start, stop = inputs.origin_mjd + recipe.days[[0, -1]]
        inside = seen[(seen >= start) & (seen <= stop)]
        if not whole and len(inside) > 0.7 * len(seen):
            first, last = max(first, inside[0] - 30), min(last, inside[-1] + 30)
        times = np.linspace(max(start, first), min(stop, last), 200)
    shown = curve[(curve.mjd >= first) & (curve.mjd <= last)]

    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 1.4, 2])
    _light_curve(top, shown, zero, inputs, times, magnitudes)
    if inputs:
        _heatmap(middle, inputs, times, zero, recipe.wavelengths_aa)
    else:
        _say(middle, f"No heatmap: {str(prepared).replace('_', ' ')}")
    _probabilities(bottom, history, zero)
    for axes in (top, bottom):
        if axes.get_legend_handles_labels()[0]:
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
            axes.legend(ncols=4 if narrow else 8, columnspacing=0.9, handletextpad=0.2, **place)
    margin = max(0.02 * (last - first), 1.0)
    bottom.set_xlim(first - zero - margin, last - zero + margin)
    bottom.set_xlabel(f"Days since first detection (MJD {zero:.2f})")
    figure.align_ylabels()


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes, color="#555555")
    axes.set_yticks([])


def _magnitude(flux_njy: Floats) -> Floats:
    return np.asarray(NJY_ZERO_POINT - 2.5 * np.log10(np.maximum(flux_njy, 1e-3)))


def _light_curve(
    axes: Axes,
    curve: LightCurve,
    zero: float,
    inputs: Inputs | None,
    times: Floats,
    magnitudes: bool,
) -> None:
    scale = _magnitude if magnitudes else np.asarray
    bands, sizes = np.unique(curve.wavelength_aa, return_counts=True)
    bands = np.sort(bands[np.argsort(-sizes, kind="stable")[:MAX_BANDS_DRAWN]])
    drawn = []
    for rank, band in enumerate(bands):
        mjd, _, flux, err, detected = curve[curve.wavelength_aa == band].columns
        style = band_style(band, rank)
        is_limit = ~detected & ((flux < 3 * err) if magnitudes else (flux == 0))
        usable = ~is_limit & ((flux > 0) | (not magnitudes))
        bars = 1.0857 * err / np.maximum(flux, err) if magnitudes else err
        for keep, look in (
            (usable & detected, {"label": band_name(band)}),
            (usable & ~detected, {"mfc": "white", "alpha": 0.55}),
        ):
            axes.errorbar(
                mjd[keep] - zero,
                scale(flux[keep]),
                bars[keep],
                ls="",
                ms=4.5,
                lw=0.8,
                **style,
                **look,
            )
        limits = scale(DETECTION_SNR * err[is_limit])
        axes.plot(mjd[is_limit] - zero, limits, ls="", marker=11, alpha=0.5, color=style["color"])
        drawn += [*scale(flux[usable]), *limits]
    if not drawn:
        _say(axes, "No points to show")
        return
    extent = axes.get_ylim()
    if inputs:
        mean, std = inputs.fit.mean_and_std(times, bands)
        for rank, band in enumerate(bands):
            colour, m, s = band_style(band, rank)["color"], mean[:, rank], std[:, rank]
            if magnitudes:  # a magnitude means nothing where the flux could be zero
                m = np.where(m > 1.5 * s, m, np.nan)
            axes.plot(times - zero, scale(m), color=colour, lw=1.2)
            axes.fill_between(
                times - zero, scale(m - s), scale(m + s), color=colour, alpha=0.12, lw=0
            )
    if magnitudes:
        axes.set(ylim=(max(drawn) + 0.4, min(drawn) - 0.4), ylabel="AB magnitude")
    else:
        axes.set(ylim=(extent[0], extent[1] + 0.08 * np.ptp(extent)), ylabel="Flux (µJy)")
        axes.yaxis.set_major_formatter(lambda value, _: f"{value / 1000:g}")
        axes.axhline(0, color="#bbbbbb", lw=0.6, zorder=0)


def _heatmap(axes: Axes, inputs: Inputs, times: Floats, zero: float, grid_aa: Floats) -> None:
    wavelengths = np.linspace(grid_aa.min(), grid_aa.max(), 40)
    flux = inputs.fit.mean(times, wavelengths)
    flux = flux / max(np.abs(flux).max(), 1e-30)
    extent = times[0] - zero - 0.01, times[-1] - zero + 0.01, wavelengths[0], wavelengths[-1]
    lowest = -1 if flux.min() < -0.3 else 0
    image = axes.imshow(
        flux.T, "cividis", aspect="auto", origin="lower", extent=extent, vmin=lowest, vmax=1
    )
    scale = axes.inset_axes((1.01, 0, 0.02, 1))
    axes.figure.colorbar(image, cax=scale, ticks=[lowest, 1]).set_label(
        "Relative flux", labelpad=-6
    )
    axes.set_ylabel("Wavelength (Å)")


def _probabilities(axes: Axes, history: History, zero: float) -> None:
    latest = history[-1]
    # One answer for each time, by the model that gave the current one.
    by_time = {h["mjd"]: h["probabilities"] for h in history if h["model"] == latest["model"]}
    answers = sorted((mjd, odds) for mjd, odds in by_time.items() if odds)
    if not answers:
        _say(axes, f"Not classified: {latest['status'].replace('_', ' ')}")
        return
    days = [mjd - zero for mjd, _ in answers]
    for rank, name in enumerate(in_usual_order(answers[-1][1])):
        values = [odds.get(name, np.nan) for _, odds in answers]
        width = 2.2 if name == latest["top_class"] else 1.0
        style: dict[str, Any] = class_style(name, rank) | {
            "markevery": max(len(days) // 25, 1),
            "ms": 4,
        }
        axes.plot(days, values, label=name, drawstyle="steps-post", lw=width, **style)
    axes.set(ylim=(-0.03, 1.03), ylabel="Probability")


def spectrum_figure(spectrum: pd.DataFrame, day: float, *, narrow: bool = False) -> Figure:
    figure = new_figure(4.6 if narrow else 9.0, 2.8)
    axes = figure.subplots()
    x, y, err = (spectrum[name] for name in ("wavelength_aa", "flux_njy", "flux_err_njy"))
    axes.plot(x, y / 1000, color="#0072B2")
    axes.fill_between(x, (y - err) / 1000, (y + err) / 1000, color="#0072B2", alpha=0.15, lw=0)
    axes.axhline(0, color="#bbbbbb", lw=0.6, zorder=0)
    axes.set(xlabel="Wavelength (Å)", ylabel="Flux (µJy)")
    axes.set_title(f"Day {day:g}", loc="left", fontsize=10)
    return figure
