"""How well a model does."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from broker.base.arrays import Floats, Ints
from broker.plots.colours import COLOURS, MARKERS


def draw_confusion(axes: Axes, counts: Ints, classes: Sequence[str], title: str = "") -> None:
    """Each row is shaded, and labelled in per cent, by its own total."""
    present = counts.sum(axis=1) > 0
    shares = counts[present] / counts[present].sum(axis=1, keepdims=True)
    axes.imshow(shares, "Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black" if share else "#999999"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    names = [f"{name} ({n})" for name, n in zip(classes, counts.sum(axis=1), strict=True) if n]
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks(range(len(classes)), classes, rotation=40, ha="right", rotation_mode="anchor")
    axes.set(xlabel="Top class, % of each row", ylabel="True class (objects)", title=title)
    axes.spines[:].set_visible(False)


def draw_by_day(axes: Axes, series: Mapping[str, Mapping[str, float]]) -> None:
    for i, (name, scores) in enumerate(series.items()):
        days = list(map(float, scores))
        axes.plot(
            days, list(scores.values()), label=name, color=COLOURS[4 * i % 7], marker=MARKERS[i]
        )
    axes.set(xlabel="Days after the second detection", ylabel="Balanced accuracy", ylim=(0, 1))
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")


def draw_reliability(axes: Axes, series: Mapping[str, Floats]) -> None:
    """Each series has rows of stated probability, share right, and weight."""
    axes.plot([0, 1], [0, 1], color="#bbbbbb", lw=1)
    for i, (name, bins) in enumerate(series.items()):
        stated, right, _ = np.array(bins)[np.array(bins)[:, 2] > 0.003].T
        axes.plot(stated, right, label=name, color=COLOURS[4 * i % 7], marker=MARKERS[i])
    axes.set(xlabel="Probability of the top class", ylabel="Share of alerts where it is right")
    axes.legend(loc="lower right")
