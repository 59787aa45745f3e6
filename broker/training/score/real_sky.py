"""The scores that the default models are judged by: real objects, with no user's redshift."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.stats import binomtest

from broker.base.arrays import Bools, Floats, Ints
from broker.classifier.classes import OTHER
from broker.context.record import AGN, Context
from broker.photometry.bands import BY_NAME, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.training.augment import faults, histories, templates, variables
from broker.training.augment.population import with_forced
from broker.training.data.datasets import Datasets
from broker.training.data.real_sky import UNLABELLED
from broker.training.data.samples import Labelled, Part, without_redshifts
from broker.training.kinds import OTHER_KINDS, SUPERNOVA_CLASSES, SUPERNOVA_LABELS, observers_class
from broker.training.score import evaluation, metrics, plasticc_scores
from broker.training.score.evaluation import Predictor

FOUR_CLASSES = {
    name: [label for label in SUPERNOVA_LABELS if observers_class(label) == name]
    for name in dict.fromkeys(map(observers_class, SUPERNOVA_CLASSES))
}
WITH_OTHER = FOUR_CLASSES | {OTHER: [OTHER]}
EARLY_DAYS = 5.0
GOOD_DETECTIONS = 10
THICK_DUST_EBV = 0.45
LAST_SEASON_MJD = 54_300.0  # Stripe 82's autumn of 2007


class Score(NamedTuple):
    name: str
    value: float
    objects: int
    interval: tuple[float, float] | None = None  # of 95%


def coarse(objects: Sequence[Labelled]) -> list[Labelled]:
    """Labelled as observers do: subtypes are Ia, and all that is no supernova is `other`."""
    return [replace(i, label=observers_class(i.label)) for i in objects if i.label != UNLABELLED]


def without_entries(objects: Sequence[Labelled]) -> list[Labelled]:
    """Catalogues of variables gave many objects their labels, and so must not answer for them."""
    return [
        replace(item, context=replace(item.context, known_kind=None, known_as=None))
        for item in objects
    ]


def changed(
    objects: Sequence[Labelled], change: Callable[[LightCurve], LightCurve]
) -> list[Labelled]:
    return [replace(item, curve=change(item.curve)) for item in objects]


def _top(predictor: Predictor, objects: Sequence[Labelled]) -> list[str]:
    """Empty where there is no answer."""
    rows = predictor.predict(objects)
    return ["" if np.isnan(row[0]) else predictor.classes[row.argmax()] for row in rows]


def share(name: str, hits: Sequence[bool] | Bools) -> Score:
    if not len(hits):
        return Score(name, math.nan, 0)
    low, high = binomtest(int(np.sum(hits)), len(hits)).proportion_ci(method="wilson")
    return Score(name, float(np.mean(hits)), len(hits), (low, high))


def _resampled(
    name: str, score: Callable[[Ints, Floats], float], labels: Ints, odds: Floats
) -> Score:
    low, high = metrics.interval(score, labels, odds).tolist()
    return Score(name, score(labels, odds), len(labels), (low, high))


def auc(name: str, is_positive: Bools, score: Floats) -> Score:
    both_ways = np.column_stack([-score, score])
    return _resampled(name, metrics.hand_till_auc, is_positive.astype(int), both_ways)


def macro_f1(name: str, labels: Ints, odds: Floats) -> Score:
    return _resampled(name, metrics.macro_f1, labels, odds)


def _against_others(name: str, predictor: Predictor, objects: Sequence[Labelled]) -> list[Score]:
    odds = 1 - predictor.predict(objects)[:, predictor.classes.index(OTHER)]
    answered = ~np.isnan(odds)
    odds, is_supernova = odds[answered], np.array([i.label != OTHER for i in objects])[answered]
    return [
        auc(f"{name}: supernova against other, AUC", is_supernova, odds),
        share(f"{name}: supernovae kept", odds[is_supernova] > 0.5),
        share(f"{name}: others kept out", odds[~is_supernova] <= 0.5),
    ]


def _ztf_supernovae(predictor: Predictor, objects: Sequence[Labelled]) -> Iterator[Score]:
    early = evaluation.after_second_detection(objects, EARLY_DAYS)
    yield share("ZTF supernovae, 5 days: kept", [top != OTHER for top in _top(predictor, early)])
    labels, odds, _ = predictor.answered(objects, FOUR_CLASSES)
    yield macro_f1("ZTF supernovae, whole: macro-F1", labels, odds)
    yield _resampled("ZTF supernovae, whole: AUC", metrics.hand_till_auc, labels, odds)


def _in_other_bands(predictor: Predictor, objects: Sequence[Labelled]) -> Score:
    def renamed(curve: LightCurve) -> LightCurve:
        theirs = [BY_NAME[f"ps1::{letter}"].wavelength_aa for letter in "gri"]
        return replace(curve, wavelength_aa=np.interp(curve.wavelength_aa, ZTF_AA, theirs))

    pairs = zip(_top(predictor, objects), _top(predictor, changed(objects, renamed)), strict=True)
    same = [before == after for before, after in pairs if before]
    return share("ZTF supernovae: the same top class in Pan-STARRS's band names", same)


def _under_faults(predictor: Predictor, ias: Sequence[Labelled], rng: Generator) -> Iterator[Score]:
    good = [item for item in ias if item.curve.detected.sum() >= GOOD_DETECTIONS]
    good = [item for item, top in zip(good, _top(predictor, good), strict=True) if top == "Ia"]
    changes: dict[str, Callable[[LightCurve], LightCurve]] = {
        "one point at −3 times the peak": lambda c: faults.with_wild_point(c, -3.0, rng),
        "one point at 5 times the peak": lambda c: faults.with_wild_point(c, 5.0, rng),
        "a third of the detections made limits": lambda c: faults.with_false_limits(c, 1 / 3, rng),
        "30% of the peak in the template": lambda c: faults.with_light_in_template(c, 0.3, rng),
    }
    cases = {name: changed(good, change) for name, change in changes.items()}
    cases[f"E(B−V) = {THICK_DUST_EBV} more"] = [
        replace(
            item,
            curve=faults.behind_dust(item.curve, THICK_DUST_EBV),
            context=replace(item.context, mwebv=(item.context.mwebv or 0) + THICK_DUST_EBV),
        )
        for item in good
    ]
    for name, own in cases.items():
        yield share(f"Ia that stay Ia with {name}", [top == "Ia" for top in _top(predictor, own)])


def one_season_of(quasars: Sequence[Labelled]) -> list[Labelled]:
    """The last autumn, less a template from two years before."""
    found = []
    for item in quasars:
        total = item.curve
        season = total[total.mjd > LAST_SEASON_MJD]
        if len(season):
            curve = variables.less_template(season, total, templates.DENSE_MJD[0] + 60)
            found.append(replace(item, curve=curve, context=Context(mwebv=item.context.mwebv)))
    return found


def observers_mix(prior: Mapping[str, float]) -> dict[str, float]:
    """The shares of the four classes of supernova."""
    return {name: sum(prior.get(n, 0.0) for n in own) for name, own in FOUR_CLASSES.items()}


def calibration(
    predictor: Predictor, objects: Sequence[Labelled], kinds: Mapping[str, float]
) -> evaluation.Scores:
    """At a few alerts of each object, with each class and kind of `other` weighted to the prior."""
    alerts = [
        item.until(mjd)
        for item in objects
        if len(seen := item.curve.mjd[item.curve.detected][1:])
        for mjd in np.quantile(seen, (0.0, 0.1, 0.3, 0.6, 1.0), method="lower")
    ]
    shares = observers_mix(predictor.prior) | dict(kinds)
    odds = metrics.regrouped(predictor.predict(alerts), predictor.classes, WITH_OTHER)
    finer = np.array([list(shares).index(item.label) for item in alerts])[~np.isnan(odds[:, 0])]
    weights = metrics.weights_for_prior(finer, list(shares.values()))
    labels = np.minimum(finer, len(FOUR_CLASSES))  # the kinds come last
    bins = metrics.reliability(labels, odds[~np.isnan(odds[:, 0])], weights)
    return {"error": round(metrics.calibration_error(bins), 4), "bins": bins.round(4).tolist()}


def _plasticc(predictor: Predictor, objects: Sequence[Labelled]) -> Iterator[Score]:
    seen = [item for item in without_redshifts(objects) if item.curve.detected.sum() > 1]
    early = evaluation.after_second_detection(changed(seen, histories.as_rubin_sends), EARLY_DAYS)
    name = "PLAsTiCC as Rubin sends it, 5 days"
    labels, odds, _ = predictor.answered(early, predictor.supernovae)
    yield _resampled(f"{name}: balanced accuracy", metrics.balanced_accuracy, labels, odds)
    yield from _against_others(name, predictor, early)


def scores(
    default: Predictor, kinds: Mapping[str, float], data: Datasets, part: Part
) -> Iterator[Score]:
    """`kinds` is the default prior's mix within `other`."""
    ztf, alerts = coarse(data.real["ztf"][part]), data.real["alerts"][part]
    yield from _ztf_supernovae(default, ztf)
    typed = [*ztf, *without_entries([item for item in alerts if item.label in OTHER_KINDS])]
    yield Score("ZTF: calibration error", calibration(default, typed, kinds)["error"], len(typed))


def checks(default: Predictor, even: Predictor, data: Datasets, part: Part) -> Iterator[Score]:
    """On hard, faulty and unusual input. `even` has PLAsTiCC's even prior."""
    real, rng = data.real, np.random.default_rng(0)
    ztf, alerts = coarse(real["ztf"][part]), without_entries(coarse(real["alerts"][part]))
    yield _in_other_bands(default, ztf)
    hard = [item for item in alerts if item.source.startswith("fink_")]
    yield from _against_others("Hard ZTF alerts", default, hard)
    bare = [replace(i, context=Context(mwebv=i.context.mwebv)) for i in hard]
    yield from _against_others("Hard ZTF alerts, no context", default, bare)

    ias = [*(item for item in ztf if item.label == "Ia"), *real["deep_ia"][part]]
    yield from _under_faults(default, ias, rng)
    quasars = one_season_of([item for item in real["variables"][part] if item.label == AGN])
    said = [top == OTHER for top in _top(default, quasars) if top]
    yield share("Quasars, one season: kept out", said)
    typed = [
        item for item in coarse(with_forced(real["catalog"][part])) if item.kind == "spectroscopic"
    ]
    labels, odds, _ = default.answered(typed, plasticc_scores.THREE_CLASSES)
    name = "The catalogue's spectroscopic supernovae: three-class macro-F1"
    yield macro_f1(name, labels, odds)
    yield from _plasticc(even, data.plasticc[part])
