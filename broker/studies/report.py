"""A sample's report: what a paper needs to say of how its objects were chosen."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from broker.base.markdown import table
from broker.classifier.classes import probability_text
from broker.classifier.provenance import Provenance
from broker.context.record import PHOTOMETRIC
from broker.studies import distances
from broker.studies.distances import Distances, robust_scatter
from broker.studies.purity import Choice

TITLE = "# A fluxbroker sample of "
MADE_BY = ["model", *Provenance._fields]
SUSPECT_RESIDUAL = 0.3  # magnitudes, in the median: no cosmology or selection explains as much
REDSHIFT_EDGES = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 10)
MAGNITUDE_EDGES = (-5, 16, *range(17, 27), 99)


def text(choice: Choice, objects: pd.DataFrame, fitted: Distances | None) -> str:
    parts = [
        TITLE + choice.target.name,
        summary(choice),
        "## Cuts",
        _cuts(choice.n_objects, choice.removed),
        "## Expected purity and completeness",
        "These are sums of the model's probabilities, and so only as good as its calibration. "
        "Completeness is among the objects that have an answer, and not among all in the sky.",
        _by_bins(choice, "redshift", "Redshift", REDSHIFT_EDGES),
        _by_bins(choice, "peak_magnitude", "Peak magnitude", MAGNITUDE_EDGES),
        *(_distances(objects, fitted) if fitted else ()),
        "## What made the answers",
        "The mix of classes was estimated from each model's objects."
        if choice.is_mix_estimated
        else "The mix of classes is the one that you gave.",
        "\n".join(_makers(choice.candidates)),
    ]
    return "\n\n".join(parts) + "\n"


def summary(choice: Choice) -> str:
    if choice.chosen.empty:
        return f"None of {choice.n_objects:,} objects is sure enough for that purity."
    least = probability_text(choice.chosen["probability"].min())
    return (
        f"{len(choice.chosen):,} of {choice.n_objects:,} objects were chosen, with an expected "
        f"purity of {choice.purity:.1%} and completeness of {choice.completeness:.1%}. "
        f"The lowest probability among them is {least}."
    )


def _cuts(n_objects: int, removed: dict[str, int]) -> str:
    left = n_objects - np.cumsum(list(removed.values()))
    rows = [(name, f"{n:,}", f"{m:,}") for (name, n), m in zip(removed.items(), left, strict=True)]
    return table(["An object needs", "Removed", "Left"], rows)


def _by_bins(choice: Choice, column: str, title: str, edges: Sequence[float]) -> str:
    labels = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    labels[0], labels[-1] = f"under {edges[1]:g}", f"{edges[-2]:g} or more"
    bins = pd.cut(choice.candidates[column], edges, right=False, labels=labels)
    bins, rows = bins.cat.add_categories("unknown").fillna("unknown"), []
    for label, own in choice.candidates["probability"].groupby(bins, observed=True):
        chosen = own[own.index.isin(choice.chosen.index)]
        purity = f"{chosen.mean():.1%}" if len(chosen) else "-"
        completeness = f"{chosen.sum() / own.sum():.1%}" if own.sum() else "-"
        rows.append([label, f"{len(own):,}", f"{len(chosen):,}", purity, completeness])
    return table([title, "Objects", "Chosen", "Purity", "Completeness"], rows)


def _distances(objects: pd.DataFrame, fitted: Distances) -> Iterator[str]:
    counts, good = objects["fit_status"].value_counts(), objects[objects["mu"].notna()]
    exact = good["mu_residual"][good["redshift_kind"] != PHOTOMETRIC].dropna()
    yield "## Distances"
    yield (
        "**Selection biases are not corrected**, and neither are the hosts' masses or peculiar "
        "velocities. Do not fit a cosmology to these distances as they stand."
    )
    yield _cuts(len(objects), {cut.needs: counts.get(cut.status, 0) for cut in distances.CUTS})
    notes = [
        f"The model is {fitted.model}, and mu = mB + {distances.ALPHA} x1 − {distances.BETA} c + "
        f"{-distances.ABSOLUTE_MAGNITUDE}.",
        f"Of the {len(good):,} with a distance, {(good['redshift_kind'] == PHOTOMETRIC).sum():,} "
        "have only a photometric redshift. The model's own estimate of the redshift is never used.",
    ]
    if len(good):
        notes.append(f"Their expected purity is {good['probability'].mean():.1%}.")
    if len(exact) > 2:
        notes.append(
            f"The {len(exact):,} with a spectroscopic redshift have a robust scatter of "
            f"{robust_scatter(exact):.3f} mag, and a median residual of {exact.median():+.3f} mag "
            f"from flat ΛCDM with H0 = {distances.HUBBLE_CONSTANT:g} and "
            f"Ωm = {distances.MATTER_DENSITY}."
        )
    if len(exact) and abs(exact.median()) > SUSPECT_RESIDUAL:
        notes.append(
            "**These distances are far from the expected ones.** Check the redshifts, the unit of "
            "the fluxes, and that they are AB: some older files are in the Vega system."
        )
    if n_unplaced := good["ra"].isna().sum():
        notes.append(
            f"For want of a position, {n_unplaced:,} are not corrected for the Sun's motion, and "
            f"{good['mwebv'].isna().sum():,} not for the Milky Way's dust."
        )
    if lacking := fitted.points_without_passband:
        listed = ", ".join(f"{count:,} in {band}" for band, count in lacking.items())
        notes.append(f"Points in bands that have no passband were left out: {listed}.")
    yield "\n".join(f"- {note}" for note in notes)


def _makers(answers: pd.DataFrame) -> Iterator[str]:
    for (model, release, version, prior), own in answers.groupby(MADE_BY[:-1]):
        catalogs = "; ".join(sorted(set(own["catalogs"])))
        yield (
            f"- The model `{model}` ({version}) of {release} answered for {len(own):,} objects. "
            f"Mix: `{prior}`. Catalogues: {catalogs}."
        )
