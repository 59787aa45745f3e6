"""The tables and figures of docs/reproduction.md."""

from itertools import product
from pathlib import Path

import numpy as np

from broker.base import markdown
from broker.base.arrays import Array
from broker.gp.spectrum import spectrum
from broker.plots import style
from broker.plots.colours import COLOURS
from broker.plots.scores import draw_confusion
from broker.training.data import catalog
from broker.training.paper import few_labels
from broker.training.paper.experiments import FRACTIONS, SEEDS, Experiments, Setup
from broker.training.paper.models import CLASSES, PaperTraining
from broker.training.score import metrics
from broker.training.score.plasticc_scores import THREE_CLASSES

BOTH = (False, True)
BEST = Setup(transfer=True, redshift=True, augmented=True)  # the paper's best
FIRST_POINT_MJD = 56459.238  # of iPTF13bvn


def write_page(training: PaperTraining, folder: Path) -> Path:
    experiments, page = Experiments(training), folder / "reproduction.md"
    figures = folder / "reproduction"
    figures.mkdir(parents=True, exist_ok=True)
    _spectra(training.data.folder / "osc" / "iPTF13bvn", figures / "spectra.png")
    markdown.fill(page, "catalogue", _catalogue(experiments))
    markdown.fill(page, "configurations", _configurations(experiments))
    markdown.fill(page, "transfer", _transfer_gain(experiments))
    markdown.fill(page, "thresholds", _thresholds(experiments))
    markdown.fill(page, "fractions", _fractions(experiments))
    _matrices(experiments, figures)
    if training.data.as_published(few_labels.SET).test:
        markdown.fill(page, "few labels", few_labels.table(training.data, training.run))
    return page


def _catalogue(experiments: Experiments) -> str:
    labels = experiments.training.catalog_batch("test").labels
    probabilities = experiments.catalog_probabilities()
    counts = metrics.confusion(labels, probabilities)
    scores = (score(labels, probabilities) for score in (metrics.hand_till_auc, metrics.macro_f1))
    recalls = counts.diagonal() / counts.sum(axis=1)
    rows = [
        ["Paper", "0.859", "0.708", "92%", "26%", "89%"],
        ["Ours", *(f"{x:.3f}" for x in scores), *(f"{x:.0%}" for x in recalls)],
    ]
    return markdown.table(["", "AUC", "F1", *(f"{name} recall" for name in catalog.CLASSES)], rows)


def _scores(experiments: Experiments, setup: Setup) -> tuple[float, float, float]:
    """AUC and F1 on `plasticc`, and the three-class AUC on `wfd`."""
    (test, wfd), (six, faint) = experiments.tests, experiments.probabilities(setup)
    wfd_labels = np.array([list(THREE_CLASSES).index(CLASSES[label]) for label in wfd.labels])
    wfd_auc = metrics.hand_till_auc(wfd_labels, metrics.regrouped(faint, CLASSES, THREE_CLASSES))
    return metrics.hand_till_auc(test.labels, six), metrics.macro_f1(test.labels, six), wfd_auc


def _over_seeds(experiments: Experiments, transfer: bool, redshift: bool, augmented: bool) -> Array:
    return np.array(
        [_scores(experiments, Setup(transfer, redshift, augmented, seed=s)) for s in SEEDS]
    )


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def _configurations(experiments: Experiments) -> str:
    rows = []
    for augmented, redshift, transfer in product(BOTH, BOTH, BOTH):
        runs = _over_seeds(experiments, transfer, redshift, augmented)
        spreads = [f"{own.mean():.3f} ± {own.std(ddof=1):.3f}" for own in runs.T]
        theirs = "0.946" if Setup(transfer, redshift, augmented) == BEST else ""
        rows.append([*map(_yes, (augmented, redshift, transfer)), *spreads, theirs])
    return markdown.table(
        ["Augmented", "Photo-z", "Transfer", "AUC", "F1", "`wfd` AUC", "Paper's AUC"], rows
    )


def _transfer_gain(experiments: Experiments) -> str:
    gains = np.mean(
        [
            _over_seeds(experiments, True, *rest) - _over_seeds(experiments, False, *rest)
            for rest in product(BOTH, BOTH)
        ],
        axis=0,
    )
    cells = [f"{own.mean():+.3f} ± {own.std(ddof=1) / len(own) ** 0.5:.3f}" for own in gains.T]
    return markdown.table(["", "AUC", "F1", "`wfd` AUC"], [["With transfer minus without", *cells]])


def _thresholds(experiments: Experiments) -> str:
    labels, probabilities = experiments.tests[0].labels, experiments.probabilities(BEST)[0]
    rows = []
    for threshold in (0.0, 0.5, 0.7, 0.9):
        kept = probabilities.max(axis=1) > threshold
        present = len(set(labels[kept]))
        scores = [
            f"{score(labels[kept], probabilities[kept]):.3f}" if present > 1 else ""
            for score in (metrics.hand_till_auc, metrics.macro_f1)
        ]
        rows.append([threshold or "none", *scores, f"{kept.mean():.0%}", present])
    return markdown.table(["Threshold", "AUC", "F1", "Kept", "Classes left"], rows)


def _fractions(experiments: Experiments) -> str:
    rows = []
    for redshift, fraction in product(BOTH, (*FRACTIONS, 1.0)):
        plain, moved = (_scores(experiments, Setup(t, redshift, fraction=fraction)) for t in BOTH)
        cells = (plain[0], moved[0], plain[1], moved[1])
        rows.append([_yes(redshift), f"{fraction:.0%}", *(f"{value:.3f}" for value in cells)])
    return markdown.table(
        ["Photo-z", "Training set", "AUC", "with transfer", "F1", "with transfer"], rows
    )


def _matrices(experiments: Experiments, folder: Path) -> None:
    figure = style.new_figure(4.8, 4)
    labels = experiments.training.catalog_batch("test").labels
    draw_confusion(
        figure.subplots(),
        metrics.confusion(labels, experiments.catalog_probabilities()),
        catalog.CLASSES,
    )
    style.save(figure, folder / "catalogue.png", dpi=85)

    figure = style.new_figure(18, 8.6)
    for axes, (transfer, augmented, redshift) in zip(
        figure.subplots(2, 4).flat, product(BOTH, BOTH, BOTH), strict=True
    ):
        counts = metrics.confusion(
            experiments.tests[0].labels,
            experiments.probabilities(Setup(transfer, redshift, augmented))[0],
        )
        words = [
            "transfer" if transfer else "no transfer",
            *["augmented"] * augmented,
            *["photo-z"] * redshift,
        ]
        draw_confusion(axes, counts, CLASSES, ", ".join(words).capitalize())
    style.save(figure, folder / "plasticc.png", dpi=80)


def _spectra(folder: Path, path: Path) -> None:
    """§3.3. Each real spectrum is scaled to ours, as its absolute calibration is unknown."""
    curve = catalog.trim(catalog.curve_of(dict(catalog.read_records(folder))["iPTF13bvn"]))
    files = sorted(folder.glob("spectrum_mjd*.txt"))
    figure = style.new_figure(8, 2.4 * len(files))
    panels = figure.subplots(len(files), sharex=True, squeeze=False)[:, 0]
    for axes, file in zip(panels, files, strict=True):
        mjd = float(file.stem.removeprefix("spectrum_mjd"))
        ours = spectrum(curve, mjd - curve.mjd[0])
        x, y = ours["wavelength_aa"], 1e15 * ours["flux_erg_s_cm2_aa"]
        real_aa, real = np.loadtxt(file, usecols=(0, 1), unpack=True)
        real *= np.interp(real_aa, x, y).sum() / real.sum()
        err = y * ours["flux_err_njy"] / ours["flux_njy"]
        axes.plot(real_aa, real, color="#999999", lw=0.7, label="observed")
        axes.plot(x, y, color=COLOURS[0], lw=2, label="from the heatmap")
        axes.fill_between(x, y - err, y + err, color=COLOURS[0], alpha=0.15, lw=0)
        axes.set(
            xlim=(3300, 10_000),
            ylim=(0, 1.25 * np.percentile(real, 99)),
            ylabel="10⁻¹⁵ erg/s/cm²/Å",
        )
        axes.set_title(f"iPTF13bvn, day {mjd - FIRST_POINT_MJD:.1f}", loc="left", fontsize=10)
    panels[0].legend()
    panels[-1].set_xlabel("Wavelength (Å)")
    style.save(figure, path, dpi=90)
