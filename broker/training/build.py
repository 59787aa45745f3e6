"""Train the shipped models, score them on the test splits, and write the scores out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from broker.base import markdown
from broker.classifier.choice import Classifier
from broker.classifier.forecaster import FOLDER_NAME, Forecaster
from broker.classifier.model import Model
from broker.context.record import FROM_USER
from broker.training import forecasting, shipped
from broker.training.augment.histories import as_rubin_sends
from broker.training.augment.population import with_kinds
from broker.training.augment.simulate import PlasticcSimulator, is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled, without_redshifts
from broker.training.fit.live import Trained
from broker.training.fit.run import Run
from broker.training.kinds import OTHER_KINDS
from broker.training.paper.models import PaperTraining, Shortening
from broker.training.references import write_references
from broker.training.score import (
    baseline,
    evaluation,
    faint_and_rare,
    first_night,
    forecasts,
    plasticc_scores,
    real_sky,
    report,
    thresholds,
    trends,
    with_redshifts,
)
from broker.training.score.evaluation import Predictor, Scores, cases
from broker.training.score.plasticc_scores import EVEN_PRIOR

BASELINE_EXAMPLES = 100_000
CHECKS = "checks"  # the page with those scores of `lsst` by which users do not choose


@dataclass(frozen=True)
class Build:
    data: Datasets
    run: Run
    output: Path  # each model gets a folder in this one
    pages: Path | None
    shorten: Shortening
    start: Path | None  # a folder of models, from whose `lsst` and `forecast` to go on

    def catalog(self) -> None:
        PaperTraining(self.data, self.run, self.shorten).write_catalog_model(
            self.output / "catalog"
        )
        model, test = Model(self.output / "catalog"), self.data.catalog.test
        parts = {"all": test} | {
            f"{kind} labels": [item for item in test if item.kind == kind]
            for kind in ("spectroscopic", "photometric")
        }
        summary = Predictor.of(model).summary
        self._report("catalog", {name: {"whole": summary(own)} for name, own in parts.items()})

    def paper(self) -> None:
        PaperTraining(self.data, self.run, self.shorten).write_paper_model(self.output / "paper")
        model = Model(self.output / "paper")
        scores = {
            name: plasticc_scores.whole_curves(Predictor.of(model), plasticc, wfd)
            for name, (plasticc, wfd) in self._plasticc_cases(model).items()
        }
        self._report("paper", scores)

    def live(self, *, compare: bool) -> None:
        """`lsst` and `ztf`, which share a network."""
        training = shipped.SkyTraining(self.data, self.run)
        trained = training.train(self.start and self.start / "lsst")
        training.write_models(self.output, trained)
        write_references(self.output, self.data)
        self.score_live()
        if compare:
            self._compare(training, trained)

    def score_live(self) -> None:
        self.run.say("scoring")
        classifier = Classifier(home=self.output)
        for (page, title), scores in on_the_sky(self.output, self.data).items():
            self._table(page, title, report.sky_table(scores))
        self._table("lsst", "trade", first_night.trade_table(classifier, self.data, "test"))
        self._table("lsst", "redshifts", with_redshifts.table(classifier, self.data, "test"))
        self._thresholds(classifier)
        self._score_on_plasticc()
        self._score_on_ztf()

    def forecast(self) -> None:
        folder = self.output / FOLDER_NAME
        start = self.start and self.start / FOLDER_NAME
        forecasting.write_forecasters(self.data, self.run, folder, start)
        self.run.say("scoring")
        for title, text in forecasts.tables(Forecaster(folder), self.data, "test").items():
            self._table(FOLDER_NAME, title, text)
        self._table(FOLDER_NAME, "trends", trends.table(self.data, "test"))
        print(f"Wrote {folder}\n")

    def _thresholds(self, classifier: Classifier) -> None:
        real, classes = self.data.real, list(real_sky.FOUR_CLASSES)
        others = [item for item in real["alerts"].test if item.label in OTHER_KINDS]
        seen = [item for item in with_kinds(self.data.plasticc.test) if is_detectable(item.curve)]
        cases = {
            "ztf": (
                [*real["ztf"].test, *real_sky.without_entries(others)],
                shipped.ZTF_PRIOR,
                18.5,
            ),
            "lsst": (
                real_sky.changed(without_redshifts(seen), as_rubin_sends),
                shipped.LSST_PRIOR,
                22.0,
            ),
        }
        for name, (objects, prior, magnitude) in cases.items():
            mix = real_sky.observers_mix(prior) | shipped.KIND_SHARES
            text = thresholds.table(classifier, objects, mix, classes, magnitude)
            self._table("thresholds", name, text)

    def _compare(self, training: shipped.SkyTraining, trained: Trained) -> None:
        """With a network that was not pretrained, and with trees."""
        for name, own in (("Pretrained", trained), ("Afresh", training.training.train(None))):
            print(f"{name}: validation loss {training.training.validation_loss(own.network):.4f}")
        if baseline.is_available():
            step = self.run.step("baseline", self.data.plasticc, self.data.wfd)
            self._table(CHECKS, "baseline", report.table(step.result(self._score_baseline)))
        else:
            self.run.say("no baseline: it needs the `peers` extra")

    def _score_on_plasticc(self) -> None:
        model = Model(self.output / "lsst", prior=EVEN_PRIOR)
        predictor = Predictor.of(model, EVEN_PRIOR)
        scores = {
            name: plasticc_scores.as_a_stream(predictor, plasticc, wfd)
            | {"surveys": plasticc_scores.in_other_surveys(predictor, plasticc)}
            for name, (plasticc, wfd) in self._plasticc_cases(model).items()
        }
        self._report("lsst", scores, page=CHECKS)

    def _score_on_ztf(self) -> None:
        predictor, real = Predictor.of(Model(self.output / "ztf")), self.data.real
        others = [item for item in real["alerts"].test if item.label in OTHER_KINDS]
        placed = [*real_sky.coarse(real["ztf"].test), *real_sky.without_entries(others)]
        scores = {
            name: {
                "whole": predictor.summary(own, real_sky.FOUR_CLASSES),
                "by_day": evaluation.by_day(predictor, own, real_sky.FOUR_CLASSES),
                "calibration": real_sky.calibration(predictor, own, shipped.KIND_SHARES),
                **evaluation.side_errors(predictor, real_sky.coarse(own)),
            }
            for name, own in {
                "with spectroscopic redshift": list(map(_with_true_redshift, placed)),
                "with position only": placed,
            }.items()
        }
        self._report("ztf", scores)

    def _score_baseline(self) -> Scores:
        data = self.data
        simulator = PlasticcSimulator(data.plasticc.train, data.wfd.train)
        objects, count = [*data.plasticc.train, *data.wfd.train], self.run.scaled(BASELINE_EXAMPLES)
        trees = baseline.train_baseline(objects, simulator, EVEN_PRIOR, count, self.run.seed)
        tests = data.plasticc.test, data.wfd.test
        return {
            "with redshift": plasticc_scores.as_a_stream(trees, *tests),
            "without redshift": plasticc_scores.as_a_stream(trees, *map(without_redshifts, tests)),
        }

    def _plasticc_cases(
        self, model: Model
    ) -> dict[str, tuple[Sequence[Labelled], Sequence[Labelled]]]:
        plasticc, wfd = cases(model, self.data.plasticc.test), cases(model, self.data.wfd.test)
        return {name: (own, wfd[name]) for name, own in plasticc.items()}

    def _report(self, name: str, scores: Scores, page: str | None = None) -> None:
        folder = self.output / name
        card = Model(folder).card.model_copy(update={"scores": scores})
        card.write(folder)
        shares = [f"{card.prior[label]:.3f}" for label in card.classes]
        self._table(name, "prior", markdown.table(card.classes, [shares]))
        self._table(page or name, "scores", report.table(scores))
        if self.pages:
            report.plot(scores, self.pages / f"{name}.png")
        print(f"Wrote {folder}\n")

    def _table(self, name: str, title: str, text: str) -> None:
        print(f"{name}: {title}\n{text}\n", flush=True)
        if self.pages:
            markdown.fill(self.pages / f"{name}.md", title, text)


def on_the_sky(home: Path, data: Datasets) -> dict[tuple[str, str], list[real_sky.Score]]:
    """The test splits' scores for a folder of models, by the page and table that show them."""
    classifier = Classifier(home=home, forecasts=False)
    default = Predictor.of(classifier, shipped.ZTF_PRIOR)
    even = Predictor.of(Model(home / "lsst", prior=EVEN_PRIOR), EVEN_PRIOR)
    return {
        ("lsst", "first-night"): list(first_night.scores(Classifier(home=home), data, "test")),
        ("lsst", "sky"): [
            *real_sky.scores(default, shipped.KIND_SHARES, data, "test"),
            *faint_and_rare.scores(classifier, data, "test"),
        ],
        (CHECKS, "sky"): [
            *faint_and_rare.checks(classifier, data, "test"),
            *real_sky.checks(default, even, data, "test"),
        ],
    }


def _with_true_redshift(item: Labelled) -> Labelled:
    if item.true_redshift is None:
        return item
    context = replace(item.context, redshift=item.true_redshift, redshift_source=FROM_USER)
    return replace(item, context=context)
