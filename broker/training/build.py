"""Train one shipped model, score it on the test splits, and write the scores where they belong."""

from pathlib import Path

import numpy as np

from broker.base import markdown
from broker.classifier.classes import OTHER
from broker.classifier.model import Model, model_folder
from broker.context.record import Context
from broker.training import shipped
from broker.training.augment.simulate import PlasticcSimulator, ZtfSimulator
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled, without_redshifts
from broker.training.fit.run import Run
from broker.training.paper.models import PaperTraining
from broker.training.score import baseline, evaluation, plasticc_scores, report
from broker.training.score.evaluation import Predictor, Scores, cases

BASELINE_EXAMPLES = 100_000


def build(name: str, data: Datasets, run: Run, output: Path, pages: Path | None) -> str:
    """Returns the scores as text."""
    folder = output / name
    _train(name, data, run, folder)
    model = Model(folder)
    run.say(f"{name}: scoring")
    scores = _SCORERS[name](model, data)
    model.card.model_copy(update={"scores": scores}).write(folder)
    shares = [[f"{share:.2f}" for share in model.card.prior.values()]]
    tables = {"prior": markdown.table(model.classes, shares), "scores": report.table(scores)}
    if name == "lsst":
        tables["surveys"] = report.robustness_table({k: s["surveys"] for k, s in scores.items()})
        if baseline.is_available():
            tables["baseline"] = report.table(
                run.step("baseline", data.plasticc, data.wfd).result(
                    lambda: _score_baseline(data, run)
                )
            )
        else:
            run.say("no baseline: it needs the `peers` extra")
    if pages:
        for title, text in tables.items():
            markdown.fill(pages / f"{name}.md", title, text)
        report.plot(scores, pages / f"{name}.png")
    return (
        "\n\n".join(f"{name}: {title}\n{text}" for title, text in tables.items())
        + f"\n\nWrote {folder}"
    )


def _train(name: str, data: Datasets, run: Run, folder: Path) -> None:
    if name == "catalog":
        PaperTraining(data, run).write_catalog_model(folder)
    elif name == "paper":
        PaperTraining(data, run).write_paper_model(folder)
    elif name == "lsst":
        shipped.write_lsst_model(data, run, folder)
    else:
        rebuilt = folder.with_name("lsst")
        shipped.write_ztf_model(
            data, run, folder, rebuilt if rebuilt.is_dir() else model_folder("lsst")
        )


def _score_catalog(model: Model, data: Datasets) -> Scores:
    test, predictor = data.catalog.test, Predictor.of(model)
    kinds = {
        f"{kind} labels": [i for i in test if i.kind == kind]
        for kind in ("spectroscopic", "photometric")
    }
    return {
        name: {"whole": predictor.summary(own)} for name, own in ({"all": test} | kinds).items()
    }


def _plasticc_cases(
    model: Model, data: Datasets
) -> dict[str, tuple[list[Labelled], list[Labelled]]]:
    wfd = cases(model, data.wfd.test)
    return {
        name: (list(own), list(wfd[name])) for name, own in cases(model, data.plasticc.test).items()
    }


def _score_paper(model: Model, data: Datasets) -> Scores:
    sets = _plasticc_cases(model, data).items()
    return {name: plasticc_scores.whole_curves(Predictor.of(model), *own) for name, own in sets}


def _score_lsst(model: Model, data: Datasets) -> Scores:
    predictor = Predictor.of(model)
    return {
        name: plasticc_scores.as_a_stream(predictor, plasticc, wfd)
        | {"surveys": plasticc_scores.in_other_surveys(predictor, plasticc)}
        for name, (plasticc, wfd) in _plasticc_cases(model, data).items()
    }


def _score_baseline(data: Datasets, run: Run) -> Scores:
    simulator = PlasticcSimulator(data.plasticc.train, data.wfd.train)
    objects, count = [*data.plasticc.train, *data.wfd.train], run.scaled(BASELINE_EXAMPLES)
    trees = baseline.train_baseline(objects, simulator, shipped.LSST_PRIOR, count, run.seed)
    tests = data.plasticc.test, data.wfd.test
    return {
        "with redshift": plasticc_scores.as_a_stream(trees, *tests),
        "without redshift": plasticc_scores.as_a_stream(trees, *map(without_redshifts, tests)),
    }


def _score_ztf(model: Model, data: Datasets) -> Scores:
    """There are no real non-supernovae to test on, so PLAsTiCC's test objects stand in for them."""
    rng, simulator = np.random.default_rng(0), ZtfSimulator(data.plasticc.test, data.ztf.test)
    drawn = filter(None, (simulator.draw(OTHER, rng) for _ in range(1_500)))
    others = [Labelled("", OTHER, curve, Context(redshift=z)) for curve, z in drawn]
    scores, predictor = {}, Predictor.of(model)
    for name, own in cases(model, [*data.ztf.test, *others]).items():
        scores[name] = {
            "whole": predictor.summary(own, predictor.supernovae),
            "by_day": evaluation.by_day(predictor, own),
            "calibration": evaluation.calibration(predictor, own),
            **evaluation.side_errors(predictor, own),
        }
    return scores


_SCORERS = {
    "catalog": _score_catalog,
    "paper": _score_paper,
    "lsst": _score_lsst,
    "ztf": _score_ztf,
}
