"""An object's figure, for a user's own table."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure

from broker.base.errors import FluxbrokerError
from broker.classifier.choice import Classifier
from broker.classifier.classes import probability_text
from broker.classifier.notebook import by_night
from broker.plots.objects import object_figure
from broker.plots.style import png
from broker.tables.containers import TableLike


def plot(
    lightcurves: TableLike | Iterable[TableLike],
    metadata: TableLike | None = None,
    *,
    object_id: str | int | None = None,
    redshift: float | None = None,
    flux_unit: str | None = None,
    model: str | Path | None = None,
    prior: Mapping[str, float] = {},
    magnitudes: bool = False,
    whole: bool = False,
) -> Figure:
    """Plot one object's points, fit and heatmap, and its answer after each night.

    A table of several objects needs an `object_id`. The plot shows the main event, or every point
    with `whole`. It shows fluxes, unless you ask for `magnitudes`. The other arguments are those
    of `classify`.
    """
    objects = by_night(lightcurves, metadata, object_id, flux_unit, redshift)
    nights = next(objects)
    name, question, _ = [*nights.values()][-1]
    if next(objects, None):
        raise FluxbrokerError(f"there are several objects: name one, as in object_id={name!r}")
    if not len(question.curve):
        raise FluxbrokerError(f"object {name} has no valid point")
    answers = Classifier(model, prior=prior).classify_all([a.question for a in nights.values()])
    history = [
        {**asdict(answer), "mjd": mjd, "top_class": answer.top_class}
        for mjd, answer in zip(nights, answers, strict=True)
    ]
    figure = object_figure(question.curve, history, magnitudes=magnitudes, whole=whole)
    last = answers[-1]
    verdict = (
        f"{last.top_class} {probability_text(last.top_probability or 0)}"
        if last.top_class
        else last.status
    )
    figure.suptitle(f"{name}: {verdict.replace('_', ' ')}", x=0.01, ha="left")
    # Jupyter shows a figure by itself only once pyplot is loaded.
    vars(figure)["_repr_png_"] = lambda: png(figure, dpi=100)
    return figure
