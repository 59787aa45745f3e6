"""The Hubble diagram, and the figure of an explanation."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from broker.classifier.classes import probability_text
from broker.context.record import PHOTOMETRIC
from broker.plots.light_curve import draw_light_curve
from broker.plots.scene import Scene
from broker.plots.style import legend_above, new_figure, png, say
from broker.studies.distances import (
    HUBBLE_CONSTANT,
    MATTER_DENSITY,
    expected_modulus,
    robust_scatter,
)
from broker.studies.wording import effect_range

if TYPE_CHECKING:
    from broker.studies.explanation import Explanation

BLUE, ORANGE, GREY, HIGHLIGHT = "#0072B2", "#D55E00", "#555555", "#F0E442"
DOUBTFUL = 0.5  # a probability of being a Ia
WIDEST_RESIDUAL = 1.5  # magnitudes; a point beyond it is drawn on the edge


def _for_notebooks(figure: Figure) -> Figure:
    """Jupyter shows a figure by itself only once pyplot is loaded."""
    vars(figure)["_repr_png_"] = lambda: png(figure, dpi=100)
    return figure


def hubble_figure(objects: pd.DataFrame) -> Figure:
    figure = new_figure(8.0, 6.5)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    figure.suptitle("Selection biases are not corrected", x=0.99, ha="right", color=GREY, size=10)
    top.set_ylabel("Distance modulus (mag)")
    bottom.set(xlabel="Redshift, in the frame of the CMB", ylabel="Residual (mag)")
    if (good := objects.dropna(subset="mu_residual")).empty:
        say(top, "No object has a distance: the report says why")
        return _for_notebooks(figure)
    is_rough, is_doubtful = good["redshift_kind"] == PHOTOMETRIC, good["probability"] < DOUBTFUL
    groups: dict[str, tuple[pd.Series, dict[str, Any]]] = {
        "Spectroscopic redshift": (~is_rough & ~is_doubtful, {"color": BLUE}),
        "Photometric redshift": (is_rough & ~is_doubtful, {"color": GREY, "mfc": "white"}),
        f"Probability of Ia under {DOUBTFUL}": (is_doubtful, {"color": ORANGE, "marker": "D"}),
    }
    for label, (is_own, style) in groups.items():
        if len(own := good[is_own]):
            look = {"ls": "", "marker": "o", "ms": 3.5, "elinewidth": 0.5, "alpha": 0.75} | style
            z, errors = own["z_cmb"], own["mu_err"]
            top.errorbar(z, own["mu"], errors, label=f"{label} ({len(own):,})", **look)
            residuals = own["mu_residual"].clip(-WIDEST_RESIDUAL, WIDEST_RESIDUAL)
            bottom.errorbar(z, residuals, errors, **look)
    grid = np.geomspace(0.8 * good["z_cmb"].min(), 1.2 * good["z_cmb"].max())
    label = f"Flat ΛCDM, H₀ = {HUBBLE_CONSTANT:g}, Ωm = {MATTER_DENSITY}"
    top.plot(grid, expected_modulus(grid, grid), color="black", lw=1, label=label, zorder=3)
    top.legend(loc="upper left")
    reach = float(np.clip(good["mu_residual"].abs().max(), 0.5, WIDEST_RESIDUAL)) + 0.1
    bottom.axhline(0, color="black", lw=1, zorder=3)
    bottom.set(xscale="log", xlim=grid[[0, -1]], ylim=(-reach, reach))
    bottom.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    bottom.xaxis.set_major_formatter("{x:g}")
    bottom.xaxis.set_minor_formatter(NullFormatter())
    if len(exact := good["mu_residual"][~is_rough]) > 2:
        words = f"Robust scatter with spectroscopic redshifts: {robust_scatter(exact):.3f} mag"
        bottom.set_title(words, loc="left", size=10)
    figure.align_ylabels()
    return _for_notebooks(figure)


def explanation_figure(found: "Explanation") -> Figure:
    figure = new_figure(9.0, 8.0)
    title = textwrap.fill(f"{found.object_id}: {found.summary}", 108)
    figure.suptitle(title, x=0.01, ha="left", size=11)
    scene = Scene.of(found.curve, 0.0)
    times = *scene.event_mjd, *(found.named_mjd or ())
    first, last, zero = min(times), max(times), scene.zero_mjd
    if found.nights.empty:
        curve = lowest = figure.subplots()
    else:
        upper, lower = figure.subfigures(2, height_ratios=[3, 1.1], squeeze=False)[:, 0]
        curve, lowest = upper.subplots(2, sharex=True, height_ratios=[2, 1])
        _nights(lowest, found, zero, least_days=0.006 * max(last - first, 10))
        _others(lower.subplots(), found)
    draw_light_curve(curve, scene, (first, last), magnitudes=False)
    margin = max(0.02 * (last - first), 1.0)
    if found.named_mjd:
        start, stop = np.array(found.named_mjd) - zero + [-margin / 3, margin / 3]
        for axes in (curve, lowest):
            label = "the nights that count most" if axes is curve else None
            axes.axvspan(start, stop, color=HIGHLIGHT, alpha=0.35, lw=0, zorder=0, label=label)
    legend_above(curve, columns=7)
    lowest.set_xlim(first - zero - margin, last - zero + margin)
    lowest.set_xlabel(f"Days since first detection (MJD {zero:.2f})")
    return _for_notebooks(figure)


def _nights(axes: Axes, found: "Explanation", zero_mjd: float, least_days: float) -> None:
    nights, effects = found.nights, found.nights["effect"]
    days = (nights["first_mjd"] + nights["last_mjd"]) / 2 - zero_mjd
    widths = nights["last_mjd"] - nights["first_mjd"] + least_days
    axes.bar(days, effects, widths, color=np.where(effects > 0, BLUE, ORANGE))
    axes.axhline(0, color=GREY, lw=0.6)
    axes.set(ylim=effect_range(effects), ylabel="Effect of each night\n(log-odds)")
    name = found.answer.top_class
    axes.set_title(f"Blue speaks for {name}, and orange against it", loc="left", size=10)


def _others(axes: Axes, found: "Explanation") -> None:
    rows = pd.concat([found.bands.rename(columns={"band": "group"}), found.facts])
    names = [textwrap.fill(name, 11) for name in rows["group"]]
    bars = axes.bar(names, rows["effect"], 0.5, color=np.where(rows["effect"] > 0, BLUE, ORANGE))
    left = ["no answer" if pd.isna(p) else probability_text(p) for p in rows["probability"]]
    axes.bar_label(bars, left, size=9, padding=2)
    axes.axhline(0, color=GREY, lw=0.6)
    low, high = effect_range(rows["effect"])
    axes.set(
        ylim=(low - 0.2 * (high - low), high + 0.2 * (high - low)), ylabel="Effect\n(log-odds)"
    )
    axes.tick_params("x", labelsize=9 if len(rows) < 10 else 7)
    title = (
        f"Each band and group of facts, with the probability of {found.answer.top_class} without it"
    )
    axes.set_title(title, loc="left", size=10)
