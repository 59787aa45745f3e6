"""Scores for an object's first alert and first night, and for Rubin's own objects.

An object that gets no answer counts as one that is not kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from broker.base import markdown
from broker.base.arrays import Floats
from broker.classifier.choice import Classifier
from broker.classifier.questions import Question
from broker.context.record import AGN, TEMPLATE_FACTS
from broker.photometry.bands import wavelength_of
from broker.photometry.cleaning.nights import by_night
from broker.photometry.times import NIGHT_DAYS
from broker.training.augment.redshifts import from_user
from broker.training.augment.simulate import is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.outcomes import Outcome
from broker.training.data.real_sky import SUPERNOVA
from broker.training.data.samples import Labelled, Part, without_redshifts
from broker.training.kinds import ASTEROID, CV, LOCAL_KINDS, SUPERNOVA_LABELS
from broker.training.score.evaluation import Predictor, after_second_detection
from broker.training.score.real_sky import (
    EARLY_DAYS,
    FOUR_CLASSES,
    Score,
    auc,
    coarse,
    macro_f1,
    share,
    without_entries,
)

FIRST_NIGHT_DAYS, WATCHED_DAYS = 0.4, 3.5
ONE_MAGNITUDE = 10**0.4
NEARBY_REDSHIFT = 0.03
FORECAST_DAYS = (2.0, 4.0)
SETTLED_NIGHTS = 5
THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_NEAREST = ("nearest_arcsec", "nearest_g_mag", "nearest_r_mag", "nearest_i_mag", "star_score")


def is_young(item: Labelled) -> bool:
    """Whether its place was watched in the three nights before, and it then rose by a magnitude."""
    if not len(seen := item.curve.detections()):
        return False
    days_before = seen.mjd[0] - item.curve.mjd
    was_watched = ((days_before > FIRST_NIGHT_DAYS) & (days_before < WATCHED_DAYS)).any()
    return bool(was_watched and 0 < ONE_MAGNITUDE * seen.flux_njy[0] <= seen.flux_njy.max())


def after_first_detection(objects: Sequence[Labelled], days: float) -> list[Labelled]:
    return [
        item.until(seen[0] + days)
        for item in objects
        if len(seen := item.curve.mjd[item.curve.detected])
    ]


def _without(objects: Sequence[Labelled], *facts: str) -> list[Labelled]:
    return [replace(item, context=item.context.updated(dict.fromkeys(facts))) for item in objects]


def _as_supernova(classifier: Classifier, objects: Sequence[Labelled]) -> Floats:
    answers = classifier.classify_all([Question(item.curve, item.context) for item in objects])
    return np.array([answer.supernova_probability or 0.0 for answer in answers])


def _kept(name: str, classifier: Classifier, objects: Sequence[Labelled]) -> Score:
    return share(f"{name}: kept", _as_supernova(classifier, objects) > 0.5)


def _kept_out(name: str, classifier: Classifier, objects: Sequence[Labelled]) -> Score:
    return share(f"{name}: kept out", _as_supernova(classifier, objects) <= 0.5)


def _first_alerts(data: Datasets, part: Part) -> dict[str, list[Labelled]]:
    """ZTF's young supernovae, and its packets of other things."""
    young = after_first_detection(list(filter(is_young, data.real["ztf"][part])), 0.0)
    packets = [item for item in data.real["alerts"][part] if item.source == "ztf_alert_packets"]
    others = [item for item in packets if item.label in (AGN, *LOCAL_KINDS)]
    others = after_first_detection(without_entries(others), 0.0)
    return {
        "with_nearest": [item for item in young if item.context.nearest_arcsec],
        "position_only": _without(young, *_NEAREST),
        "asteroids": [item for item in others if item.label == ASTEROID],
        "variables": [item for item in others if item.label != ASTEROID],
    }


def _ztf(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    first, name = _first_alerts(data, part), "Young ZTF supernovae"
    yield _kept(f"{name}, first alert, with the nearest source", classifier, first["with_nearest"])
    yield _kept(f"{name}, first alert, position only", classifier, first["position_only"])
    young = after_first_detection(list(filter(is_young, data.real["ztf"][part])), FIRST_NIGHT_DAYS)
    with_nearest = [item for item in young if item.context.nearest_arcsec]
    yield _kept(f"{name}, first night, with the nearest source", classifier, with_nearest)
    yield _kept(f"{name}, first night, position only", classifier, _without(young, *_NEAREST))
    twice = [item for item in young if is_detectable(item.curve)]
    yield _kept(f"{name}, first night, if it had two detections", classifier, twice)
    others = [*first["asteroids"], *first["variables"]]
    yield _kept_out("ZTF's other packets, first alert", classifier, others)


def _forecast_hits(classifier: Classifier, infants: Sequence[Labelled]) -> Iterator[bool]:
    """For each that was measured about three days on, in the band of its latest detection."""
    known = after_first_detection(infants, FIRST_NIGHT_DAYS)
    answers = classifier.classify_all([Question(item.curve, item.context) for item in known])
    for whole, item, answer in zip(infants, known, answers, strict=True):
        seen = item.curve.detections()
        days, magnitudes = Outcome(by_night(whole.curve), None).after(
            item.curve.mjd[-1], seen.wavelength_aa[-1], seen.flux_njy[-1]
        )
        if (
            len(days)
            and FORECAST_DAYS[0] < days[i := np.abs(days - 3).argmin()] <= FORECAST_DAYS[1]
        ):
            estimate = answer.forecast and answer.forecast.after(days[i])
            yield bool(estimate and abs(estimate.value - magnitudes[i]) < 1)


def _infants(classifier: Classifier, supernovae: Sequence[Labelled]) -> Iterator[Score]:
    infants = [
        replace(item, context=from_user(item.true_redshift).over(item.context))
        for item in supernovae
        if item.true_redshift and item.true_redshift < NEARBY_REDSHIFT and is_young(item)
    ]
    name = "Nearby infants with their redshift, first night"
    yield _kept(name, classifier, after_first_detection(infants, FIRST_NIGHT_DAYS))
    hits = list(_forecast_hits(classifier, infants))
    yield share(f"{name}: forecast three days on within 1 mag", hits)


def _types(predictor: Predictor, data: Datasets, part: Part) -> Iterator[Score]:
    early = after_second_detection(coarse(data.real["ztf"][part]), EARLY_DAYS)
    with_nearest = [item for item in early if item.context.nearest_arcsec]
    for which, own in (("", early), (", with the nearest source", with_nearest)):
        labels, odds, _ = predictor.answered(own, FOUR_CLASSES)
        name = f"ZTF supernovae, 5 days{which}"
        yield auc(f"{name}: Ia against the rest, AUC", labels == 0, odds[:, 0])
        yield macro_f1(f"{name}: macro-F1", labels, odds)
    followed = coarse(data.real["ultraviolet"][part])
    atlas_aa = [wavelength_of(band) for band in ("atlasc", "atlaso")]
    in_atlas = [
        replace(i, curve=i.curve[np.isin(i.curve.wavelength_aa, atlas_aa)]) for i in followed
    ]
    for bands, own in (("ATLAS alone", in_atlas), ("with ZTF and Swift", followed)):
        labels, odds, _ = predictor.answered(own, FOUR_CLASSES)
        if len(labels):
            yield macro_f1(f"Swift's targets, whole, {bands}: macro-F1", labels, odds)


def _n_nights(item: Labelled) -> int:
    return int(np.count_nonzero(np.diff(item.curve.mjd, prepend=0.0) > NIGHT_DAYS))


def _rubin_untyped(classifier: Classifier, objects: Sequence[Labelled]) -> Iterator[Score]:
    objects = without_entries(objects)
    settled = [item for item in objects if _n_nights(item) >= SETTLED_NIGHTS]
    is_rejected = _as_supernova(classifier, settled) <= 0.5
    rejected = [item for item, is_so in zip(settled, is_rejected, strict=True) if is_so]
    name = "Rubin objects that it rejects after five nights or more, second detection"
    yield _kept_out(name, classifier, after_second_detection(rejected, 0.0))


def _unplaced(objects: Sequence[Labelled]) -> list[Labelled]:
    """At the second detection, without the position or anything that catalogues say of it."""
    early = without_redshifts(without_entries(after_second_detection(objects, 0.0)))
    return _without(early, "ra", "dec", "host_arcsec")


def _rubin_typed(classifier: Classifier, objects: Sequence[Labelled]) -> Iterator[Score]:
    """A supernova that is in its own template has only negative points, and is left out."""
    supernovae = [
        item
        for item in objects
        if item.label in (*SUPERNOVA_LABELS, SUPERNOVA)
        and np.count_nonzero(item.curve.detections().flux_njy > 0) > 1
    ]
    others = [item for item in objects if item.label in (AGN, CV)]
    when = "second detection, no position"
    yield _kept(f"Rubin's typed supernovae, {when}", classifier, _unplaced(supernovae))
    name = f"Rubin's AGN and cataclysmic variables, {when}"
    yield _kept_out(name, classifier, _unplaced(others))
    bare = _without(_unplaced(others), "template_flux_njy", *TEMPLATE_FACTS.values())
    yield _kept_out(f"{name} or template flux", classifier, bare)
    typed = coarse(supernovae)
    for age, own in (("5 days", after_second_detection(typed, EARLY_DAYS)), ("whole", typed)):
        labels, odds, _ = Predictor.of(classifier).answered(own, FOUR_CLASSES)
        name = f"Rubin's typed supernovae, {age}: Ia against the rest, AUC"
        yield auc(name, labels == 0, odds[:, 0])


def scores(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    """The classifier must make forecasts. Rubin's objects are all of the test split."""
    yield from _ztf(classifier, data, part)
    yield from _infants(classifier, data.real["ztf"][part])
    yield from _types(Predictor.of(classifier), data, part)
    if part == "test":
        yield from _rubin_untyped(classifier, data.real["rubin"].test)
    if part == "test" and data.real["rubin_typed"].test:
        yield from _rubin_typed(classifier, data.real["rubin_typed"].test)


def trade_table(classifier: Classifier, data: Datasets, part: Part) -> str:
    """What each threshold on the probability of a supernova passes of ZTF's first alerts."""
    titles = {
        "with_nearest": "Young supernovae, with the nearest source",
        "position_only": "Young supernovae, position only",
        "asteroids": "Asteroids",
        "variables": "Stars, cataclysmic variables and AGN",
    }
    rows = [
        [titles[name], f"{len(own):,}", *(f"{np.mean(odds >= t):.0%}" for t in THRESHOLDS)]
        for name, own in _first_alerts(data, part).items()
        if len(odds := _as_supernova(classifier, own))
    ]
    return markdown.table(["", "Objects", *(f"p ≥ {t:g}" for t in THRESHOLDS)], rows)
