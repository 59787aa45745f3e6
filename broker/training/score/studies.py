"""Score samples, distances and explanations on real objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from broker.base.arrays import Bools
from broker.base.errors import FluxbrokerError
from broker.base.markdown import table
from broker.base.parallel import in_groups
from broker.classifier.choice import Classifier
from broker.classifier.classes import DEFAULT_MODEL
from broker.classifier.offline import CHUNK_OBJECTS, Asked, answer_rows
from broker.classifier.questions import Question
from broker.context.record import FROM_USER, Context
from broker.studies.distances import distances_of, robust_scatter
from broker.studies.purity import Target, choose
from broker.studies.references import FILE_NAME, References, age_days, has_brightened
from broker.studies.withholding import Withholding
from broker.studies.wording import NOTICEABLE_EFFECT
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled, Part
from broker.training.kinds import SUPERNOVA_LABELS, TREE, observers_class
from broker.training.references import answered, typed
from broker.training.score.evaluation import after_second_detection

PURITY = 0.95
DEEP_SETS = ("deep_ia", "deep_ii", "deep_slsn")
N_FITTED_OF_ZTF, N_EXPLAINED, N_OTHER_CHOICES = 200, 200, 10


def tables(home: Path, data: Datasets, part: Part) -> Iterator[tuple[str, str]]:
    classifier, real = Classifier(home=home, forecasts=False), data.real
    references = References.read(home / DEFAULT_MODEL / FILE_NAME)
    if classifier.default.version not in references.versions:
        raise FluxbrokerError("the references were made for another model: make them again")
    sets = {"ZTF": real["ztf"][part], "Deep": [i for name in DEEP_SETS for i in real[name][part]]}
    rubin = [item for item in real["rubin_typed"][part] if item.label in SUPERNOVA_LABELS]
    yield "samples", _samples(classifier, sets)
    yield "distances", _distances(sets)
    yield "faithfulness", _faithfulness(classifier, sets)
    yield "sets", _sets(classifier, references, typed(data, part), sets["Deep"], rubin)


def _with_redshifts(objects: Sequence[Labelled]) -> list[Labelled]:
    told = (Context.of(redshift=i.true_redshift, redshift_source=FROM_USER) for i in objects)
    return [replace(i, context=z.over(i.context)) for i, z in zip(objects, told, strict=True)]


def _samples(classifier: Classifier, sets: dict[str, list[Labelled]]) -> str:
    rows = []
    for name, objects in sets.items():
        for case, own in (("no", objects), ("yes", _with_redshifts(objects))):
            asked = (Asked(i.object_id, Question(i.curve, i.context)) for i in own)
            frames = (answer_rows(classifier, chunk) for chunk in in_groups(asked, CHUNK_OBJECTS))
            answers = pd.concat(frames).set_index("object_id")
            choice = choose(answers, TREE, Target.named("Ia", TREE), PURITY)
            is_ia = pd.Series({i.object_id: observers_class(i.label) == "Ia" for i in own})
            chosen = is_ia[choice.chosen.index]
            shares = is_ia.mean(), chosen.mean(), chosen.sum() / is_ia.sum(), choice.completeness
            rows.append([name, case, f"{len(own):,}", *(f"{share:.1%}" for share in shares)])
    header = "Ia among them", "True purity", "Ia kept", "Expected to be kept"
    return table(["Survey", "Given redshifts", "Supernovae", *header], rows)


def _distances(sets: dict[str, list[Labelled]]) -> str:
    rows = []
    for name, objects in sets.items():
        ias = [item for item in objects if item.label == "Ia" and item.true_redshift]
        own = _with_redshifts(ias[:N_FITTED_OF_ZTF] if name == "ZTF" else ias)
        fits = distances_of({i.object_id: Question(i.curve, i.context) for i in own}).table
        residuals = fits["mu_residual"].dropna()
        scatter, median = f"{robust_scatter(residuals):.3f}", f"{residuals.median():+.3f}"
        rows.append([name, len(own), len(residuals), scatter, median])
    return table(["Survey", "Ia", "With a distance", "Robust scatter", "Median residual"], rows)


def named_and_other_effects(
    classifier: Classifier, question: Question, rng: np.random.Generator
) -> tuple[float, float] | None:
    """Of the nights that an explanation names, and the mean of as many others, drawn at random.

    The others have as many nights with detections, where there are that many.
    """
    question = question._replace(curve=question.curve.unflagged())
    if (answer := classifier.classify(*question)).top_class is None:
        return None
    withholding = Withholding(classifier, question, answer)
    stretch, without = withholding.weightiest_stretch()
    night_of, named = withholding.night_of, np.arange(*stretch)
    rest = np.setdiff1d(night_of, named)
    if without["effect"] < NOTICEABLE_EFFECT or len(rest) < len(named):
        return None
    seen = night_of[question.curve.detected]
    n_seen, is_seen = np.isin(named, seen).sum(), np.isin(rest, seen)

    def others() -> Bools:
        with_detections = rng.permutation(rest[is_seen])
        order = with_detections[:n_seen], rng.permutation(rest[~is_seen]), with_detections[n_seen:]
        return np.isin(night_of, np.concatenate(order)[: len(named)])

    effects = withholding.without_points([others() for _ in range(N_OTHER_CHOICES)])["effect"]
    return float(without["effect"]), float(effects.abs().mean())


def _faithfulness(classifier: Classifier, sets: dict[str, list[Labelled]]) -> str:
    rng, rows = np.random.default_rng(0), []
    for name, objects in sets.items():
        own = objects[:: -(-len(objects) // N_EXPLAINED)]
        found = (
            named_and_other_effects(classifier, Question(i.curve, i.context), rng) for i in own
        )
        named, others = np.array(list(filter(None, found))).reshape(-1, 2).T
        medians = (f"{np.median(effects):.2f}" for effects in (named, others))
        rows.append([name, len(own), len(named), *medians, f"{np.mean(named > others):.0%}"])
    header = "Median effect", "That of other nights", "The named matter more"
    return table(["Survey", "Supernovae", "With nights named", *header], rows)


def _on_first_night(objects: Sequence[Labelled]) -> list[Labelled]:
    seen = [(item, item.curve.mjd[item.curve.detected]) for item in objects]
    return [replace(i, curve=i.curve.until(mjd[0] + 0.4)) for i, mjd in seen if len(mjd)]


def _sets(
    classifier: Classifier,
    references: References,
    objects: Sequence[Labelled],
    deep: Sequence[Labelled],
    rubin: Sequence[Labelled],
) -> str:
    cases = {
        "First night": _on_first_night(objects),
        **{f"{days} days": after_second_detection(objects, days) for days in (5, 15, 40)},
        "Whole": objects,
        "5 days, given redshifts": after_second_detection(_with_redshifts(objects), 5),
        "Deep only, 5 days": after_second_detection(deep, 5),
        "Deep only, whole": deep,
        "Rubin, 5 days": after_second_detection(rubin, 5),
        "Rubin, whole": rubin,
    }
    classes, rows = references.classes.tolist(), []
    for name, own in cases.items():
        hits: dict[str, list[bool]] = {one: [] for one in classes}
        sizes, answers = [], answered(classifier, (Question(i.curve, i.context) for i in own))
        for item, answer in zip(own, answers, strict=True):
            if answer.top_class and has_brightened(item.curve):
                kept = references.not_ruled_out(answer, answer, TREE, age_days(item.curve))
                hits[observers_class(item.label)].append(observers_class(item.label) in kept)
                sizes.append(len(kept))
        if sizes:
            cells = (f"{np.mean(one):.0%} of {len(one):,}" if one else "-" for one in hits.values())
            rows.append([name, *cells, f"{np.mean(sizes):.2f}"])
    return table(["When", *classes, "Mean size"], rows)
