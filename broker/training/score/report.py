"""Scores as a table and as a plot."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from broker.base import markdown
from broker.base.arrays import Array
from broker.plots import style
from broker.plots.scores import draw_by_day, draw_confusion, draw_reliability
from broker.training.score.evaluation import Scores
from broker.training.score.real_sky import Score


def with_interval(summary: Scores, name: str) -> str:
    low, high = summary[f"{name}_95"]
    return f"{summary[name]:.3f} ({low:.3f}–{high:.3f})"


def _objects(summary: Scores) -> str:
    return f"{summary['objects']:,} ({summary['coverage']:.1%})"


_ROWS: dict[str, Callable[[Scores], str]] = {
    "Whole curves: objects (coverage)": lambda s: _objects(s["whole"]),
    "AUC": lambda s: with_interval(s["whole"], "auc"),
    "macro-F1": lambda s: with_interval(s["whole"], "f1"),
    "balanced accuracy": lambda s: with_interval(s["whole"], "balanced_accuracy"),
    "`wfd`: objects (coverage)": lambda s: _objects(s["wfd"]),
    "`wfd`: three-class AUC": lambda s: with_interval(s["wfd"], "auc"),
    "Balanced accuracy at 5 days": lambda s: f"{s['by_day']['5']:.3f}",
    "Balanced accuracy at 50 days": lambda s: f"{s['by_day']['50']:.3f}",
    "Others called a supernova": lambda s: f"{s['other_as_supernova']:.1%}",
    "Supernovae called `other`": lambda s: f"{s['supernova_as_other']:.1%}",
    "Calibration error": lambda s: f"{s['calibration']['error']:.3f}",
    "Labels left out, as the model lacks them": lambda s: ", ".join(s["foreign_labels"]),
}


def table(cases: Mapping[str, Scores]) -> str:
    """A column for each case, and a row for each score that any of them has."""

    def cell(row: Callable[[Scores], str], scores: Scores) -> str:
        try:
            return row(scores)
        except KeyError:
            return ""

    rows = (
        [name, *(cell(row, scores) for scores in cases.values())] for name, row in _ROWS.items()
    )
    return markdown.table(["", *cases], (row for row in rows if any(row[1:])))


def sky_table(scores: Iterable[Score]) -> str:
    rows = (
        [
            score.name,
            f"{score.value:.3f}",
            "{:.2f}–{:.2f}".format(*score.interval) if score.interval else "",
            f"{score.objects:,}",
        ]
        for score in scores
    )
    return markdown.table(["", "Score", "95% interval", "Objects"], rows)


def counts_of(summary: Scores) -> Array:
    return np.array([row.split() for row in summary["confusion"].values()], dtype=int)


def plot(cases: Mapping[str, Scores], path: Path) -> None:
    streamed = {name: scores for name, scores in cases.items() if scores.get("by_day")}
    figure = style.new_figure(11, 9 if streamed else 4.8)
    grid = figure.add_gridspec(2 if streamed else 1)
    matrices, *rest = map(figure.add_subfigure, (grid[row] for row in range(grid.nrows)))
    for axes, (name, scores) in zip(
        matrices.subplots(1, len(cases), squeeze=False)[0], cases.items(), strict=True
    ):
        summary = scores["whole"]
        draw_confusion(
            axes, counts_of(summary), list(summary["confusion"]), f"Whole curves, {name}"
        )
    if streamed:
        left, right = rest[0].subplots(1, 2)
        draw_by_day(left, {name: scores["by_day"] for name, scores in streamed.items()})
        draw_reliability(
            right, {name: scores["calibration"]["bins"] for name, scores in streamed.items()}
        )
    style.save(figure, path, dpi=85)
