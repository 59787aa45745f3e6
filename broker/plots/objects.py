"""One object: its light curve, heatmap and probabilities on one time axis, and its spectrum."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from broker.base.arrays import Floats
from broker.classifier.choice import default_recipe
from broker.classifier.classes import in_usual_order
from broker.classifier.inputs import Inputs
from broker.context.record import NO_CONTEXT
from broker.gp.compiled import CompiledFit
from broker.gp.process import Fit
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.plots.light_curve import WIDEST_ERROR, Drawn, draw_light_curve
from broker.plots.style import class_style, new_figure, say

History = Sequence[Mapping[str, Any]]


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
    recipe = default_recipe()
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

    def shown(points: LightCurve) -> LightCurve:
        return points[(points.mjd >= first) & (points.mjd <= last)]

    cleaned = clean(curve)
    drawn = Drawn(
        points=shown(_with_limits_as_given(cleaned.curve, curve)),
        left_out=shown(cleaned.wild.merged(curve[curve.flagged])),
        fit=inputs.fit if inputs else None,
        fit_mjd=times,
        zero_mjd=zero,
    )
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 1.4, 2])
    draw_light_curve(top, drawn, magnitudes=magnitudes)
    if cleaned.lift_njy:
        note = f"Raised by up to {cleaned.lift_njy / 1000:.2g} µJy, for light in the template"
        top.annotate(note, (0.99, 0.99), xycoords="axes fraction", ha="right", va="top", size=8)
    if inputs:
        _heatmap(middle, drawn, inputs.fit, recipe.wavelengths_aa)
    else:
        say(middle, f"No heatmap: {str(prepared).replace('_', ' ')}")
    _probabilities(bottom, history, zero)
    for axes in (top, bottom):
        if axes.get_legend_handles_labels()[0]:
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
            axes.legend(ncols=4 if narrow else 8, columnspacing=0.9, handletextpad=0.2, **place)
    margin = max(0.02 * (last - first), 1.0)
    bottom.set_xlim(first - zero - margin, last - zero + margin)
    bottom.set_xlabel(f"Days since first detection (MJD {zero:.2f})")
    figure.align_ylabels()


def _with_limits_as_given(cleaned: LightCurve, measured: LightCurve) -> LightCurve:
    """The fit doubts a limit by widening its error, which would draw it at another depth."""
    is_limit = (cleaned.flux_njy == 0) & ~cleaned.detected
    given = measured[(measured.flux_njy == 0) & np.isin(measured.mjd, cleaned.mjd[is_limit])]
    return cleaned[~is_limit].merged(given)


def _heatmap(axes: Axes, drawn: Drawn, fit: Fit, grid_aa: Floats) -> None:
    wavelengths, days = (
        np.linspace(grid_aa.min(), grid_aa.max(), 40),
        drawn.fit_mjd - drawn.zero_mjd,
    )
    flux, error = np.array(fit.mean_and_std(drawn.fit_mjd, wavelengths)) / drawn.largest_njy
    sureness = np.clip(2 - error / WIDEST_ERROR, 0, 1)  # what is a guess fades out
    extent = days[0] - 0.01, days[-1] + 0.01, wavelengths[0], wavelengths[-1]
    lowest = -1 if (flux * sureness < -0.3).any() else 0
    image = axes.imshow(
        flux.T,
        "cividis",
        alpha=sureness.T,
        aspect="auto",
        origin="lower",
        extent=extent,
        vmin=lowest,
        vmax=1,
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
        say(axes, f"Not classified: {latest['status'].replace('_', ' ')}")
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
