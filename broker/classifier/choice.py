"""Which model answers for a light curve."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from broker.base import resources
from broker.base.parallel import in_groups
from broker.classifier.answer import Answer
from broker.classifier.card import Card
from broker.classifier.classes import DEFAULT_MODEL
from broker.classifier.forecast import Forecast
from broker.classifier.forecaster import Forecaster
from broker.classifier.live import LiveRecipe
from broker.classifier.luminosity import luminosities
from broker.classifier.mixture import sort_shares
from broker.classifier.model import PROBE, Model, model_folder, shipped_models
from broker.classifier.provenance import Provenance
from broker.classifier.questions import Question, Questions
from broker.classifier.tree import Tree
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.curve import LightCurve
from broker.photometry.curves import Curves
from broker.photometry.summary import Summary
from broker.photometry.units import DETECTION_SNR, njy_per_count

ROWS_AT_ONCE = 128  # enough to spread Python's share of the work thin


def default_recipe() -> LiveRecipe:
    recipe = Card.read(model_folder(DEFAULT_MODEL)).recipe
    assert isinstance(recipe, LiveRecipe)
    return recipe


def _shallow_models(home: Path) -> dict[Path, float]:
    """The shipped models for shallow surveys, shallowest first, with their least errors."""
    depths = {home / n: Card.read(home / n).default_to_magnitude for n in shipped_models(home)}
    errors = {n: float(njy_per_count(mag)) / DETECTION_SNR for n, mag in depths.items() if mag}
    return dict(sorted(errors.items(), key=lambda pair: -pair[1]))


class Classifier:
    """The model that was named, or else, for each light curve, the one for its depth."""

    def __init__(
        self,
        name: str | Path | None = None,
        engine: str = "compiled",
        prior: Mapping[str, float] = {},
        home: Path = resources.MODELS,
        *,
        forecasts: bool = True,
    ) -> None:
        """Without a name, it chooses among the models in `home`."""
        self._forecaster = Forecaster() if forecasts else None
        self._engine, self._prior = engine, dict(prior)
        self.default = Model(name or home / DEFAULT_MODEL, engine, prior)
        self._shallow = {} if name else _shallow_models(home)
        self._loaded: dict[Path, Model] = {}
        self._loading = threading.Lock()

    @property
    def forecast_version(self) -> str | None:
        """None if it makes no forecasts."""
        return self._forecaster.version if self._forecaster else None

    def warm_up(self) -> None:
        """The first fit and forecast after an install are compiled, which takes many seconds."""
        self.default.classify(PROBE)
        Summary.of(PROBE)
        if self._forecaster:
            self._forecaster.forecast(PROBE, NO_CONTEXT)

    def model_for(self, curve: LightCurve) -> Model:
        return self.models_for(Curves.of([curve]))[0]

    def models_for(self, curves: Curves) -> list[Model]:
        """Depth decides which supernovae a survey finds. The names of its bands play no part."""
        sound, models = curves.unflagged(), [self.default] * len(curves)
        for folder, least_error_njy in reversed(self._shallow.items()):
            n_shallow = sound.count(sound.points.flux_err_njy > least_error_njy)
            for row in np.flatnonzero((n_shallow > 0) & (2 * n_shallow >= sound.lengths)).tolist():
                models[row] = self._loaded.get(folder) or self._shallow_model(folder)
        return models

    def _shallow_model(self, folder: Path) -> Model:
        with self._loading:
            if folder not in self._loaded:
                self._loaded[folder] = Model(folder, self._engine, self._prior)
        return self._loaded[folder]

    def provenances(self, catalogs: str) -> dict[str, Provenance]:
        """By the name of each model that may answer. This loads them all."""
        models = (self.default, *map(self._shallow_model, self._shallow))
        return {model.card.name: model.provenance(catalogs) for model in models}

    def model_of(self, answer: Answer) -> Model:
        """The one of its models that gave an answer."""
        for model in (self.default, *self._loaded.values()):
            if model.version == answer.model_version:
                return model
        raise LookupError(f"no model here has the version {answer.model_version}")

    def classify(self, curve: LightCurve, context: Context = NO_CONTEXT) -> Answer:
        return self.classify_all([Question(curve, context)])[0]

    def classify_all(self, questions: Sequence[Question]) -> list[Answer]:
        return self.answer(Questions.of(questions))

    def answer(self, batch: Questions) -> list[Answer]:
        """Classify a batch, and give each likely transient its luminosity and forecast."""
        models, by_row = self.models_for(batch.curves), dict[int, Answer]()
        for model in dict.fromkeys(models):
            for rows in in_groups(
                (r for r, one in enumerate(models) if one is model), ROWS_AT_ONCE
            ):
                part = batch.chosen(np.array(rows))
                answers = self._completed(model.answer(part), part, model.card.tree)
                by_row.update(zip(rows, answers, strict=True))
        return [by_row[row] for row in range(len(batch))]

    def _completed(self, answers: list[Answer], batch: Questions, tree: Tree) -> list[Answer]:
        """Give each likely transient its luminosity and its forecast."""
        rows = [row for row, answer in enumerate(answers) if answer.forecast_as]
        forecasts: dict[int, Forecast] = {}
        if self._forecaster and rows:
            shares = sort_shares([answers[row] for row in rows], tree)
            forecasts = self._forecaster.forecast_all(batch, np.array(rows), shares)
        found = luminosities(answers, batch)
        for row in rows:
            answers[row] = replace(
                answers[row], forecast=forecasts.get(row), **found[row]._asdict()
            )
        return answers
