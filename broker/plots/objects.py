"""One object: its light curve, heatmap and probabilities on one time axis, and its spectrum."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from broker.base.arrays import Floats
from broker.classifier.classes import in_usual_order
from broker.classifier.forecast import DAYS, Forecast
from broker.photometry.curve import LightCurve
from broker.plots.colours import class_style
from broker.plots.light_curve import draw_light_curve
from broker.plots.scene import Heatmap, History, Scene, answers_in_time
from broker.plots.style import legend_above, new_figure, say


def object_figure(
    curve: LightCurve, history: History, *, magnitudes: bool = False, whole: bool = False
) -> Figure:
    figure = new_figure(9.0, 8.0)
    draw_object(figure, curve, history, magnitudes=magnitudes, whole=whole)
    return figure


def draw_object(
    figure: Figure | SubFigure,
    curve: LightCurve,
    history: History,
    *,
    magnitudes: bool = False,
    whole: bool = False,
) -> None:
    """Shows the main event, or with `whole` all that is stored."""
    scene = Scene.of(curve, history[-1]["mjd"])
    zero, (first, last) = scene.zero_mjd, scene.whole_mjd if whole else scene.event_mjd
    forecast = Forecast.from_json(history[-1]["forecast"])
    if forecast and forecast.mjd > last:
        forecast = None
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 1.4, 2])
    draw_light_curve(top, scene, (first, last), magnitudes=magnitudes, forecast=forecast)
    if scene.lift_njy:
        note = f"Raised by up to {scene.lift_njy / 1000:.2g} µJy, for light in the template"
        top.annotate(note, (0.99, 0.99), xycoords="axes fraction", ha="right", va="top", size=8)
    if heatmap := scene.heatmap():
        _heatmap(middle, heatmap, scene.fit_mjd[[0, -1]] - zero)
    else:
        why = "one night only" if len(scene.fit_mjd) else str(scene.inputs).replace("_", " ")
        say(middle, f"No heatmap: {why}")
    _probabilities(bottom, history, zero)
    legend_above(top, columns=6)
    legend_above(bottom)
    margin = max(0.02 * (last - first), 1.0)
    bottom.set_xlim(first - zero - margin, last - zero + margin + (DAYS[-1] if forecast else 0))
    bottom.set_xlabel(f"Days since first detection (MJD {zero:.2f})")
    figure.align_ylabels()


def _heatmap(axes: Axes, heatmap: Heatmap, days: Floats) -> None:
    wavelengths, flux, sureness = heatmap
    extent = days[0] - 0.01, days[-1] + 0.01, wavelengths[0], wavelengths[-1]
    lowest = heatmap.lowest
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
    answers = [
        (h["mjd"], h["probabilities"]) for h in answers_in_time(history) if h["probabilities"]
    ]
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


def spectrum_figure(spectrum: pd.DataFrame, day: float) -> Figure:
    figure = new_figure(9.0, 2.8)
    axes = figure.subplots()
    x, y, err = (spectrum[name] for name in ("wavelength_aa", "flux_njy", "flux_err_njy"))
    axes.plot(x, y.mask(spectrum["extrapolated"]) / 1000, color="#0072B2")
    if spectrum["extrapolated"].any():
        axes.plot(x, y / 1000, ":", color="#0072B2", label="extrapolated")
        axes.legend()
    axes.fill_between(x, (y - err) / 1000, (y + err) / 1000, color="#0072B2", alpha=0.15, lw=0)
    axes.axhline(0, color="#bbbbbb", lw=0.6, zorder=0)
    axes.set(xlabel="Wavelength (Å)", ylabel="Flux (µJy)")
    axes.set_title(f"Day {day:g}", loc="left", fontsize=10)
    return figure
