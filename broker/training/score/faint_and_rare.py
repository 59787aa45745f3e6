"""Scores for faint, young and rare objects, and for the estimates of redshift.

A model that lacks a kind or an estimate gets no row for it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from broker.classifier.choice import Classifier
from broker.photometry.curve import LightCurve
from broker.training.augment.histories import as_rubin_sends
from broker.training.augment.population import with_kinds
from broker.training.augment.simulate import is_detectable
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled, Part, without_redshifts
from broker.training.kinds import CV, IIN, KILONOVA, STRANGE, SUPERNOVA_LABELS, TDE
from broker.training.score.answers import answers_of, at_peak, reaching
from broker.training.score.evaluation import after_second_detection as young
from broker.training.score.real_sky import Score, auc, changed, share, without_entries

CORE_COLLAPSE = ("II", "Ibc", "SLSN-I")


def _ranking(name: str, rows: pd.DataFrame, column: str, labels: Sequence[str]) -> Iterator[Score]:
    """How well a column ranks those labels above the rest. It counts the rarer side."""
    is_sought = rows["label"].isin(labels).to_numpy()
    if column in rows and 0 < is_sought.sum() < len(rows):
        score = auc(name, is_sought, rows[column].to_numpy())
        yield score._replace(objects=int(min(is_sought.sum(), (~is_sought).sum())))


def ia_against_ii(name: str, rows: pd.DataFrame) -> Iterator[Score]:
    rows = rows[rows["truth"].isin(["Ia", "II"])]
    odds = rows["p_II"] / (rows["p_II"] + rows["p_Ia"])
    yield from _ranking(name, rows.assign(odds=odds), "odds", ["II", IIN])


def _called(name: str, rows: pd.DataFrame, truth: str) -> Score:
    return share(name, (rows["called"] == truth)[rows["truth"] == truth].to_numpy())


def _deep(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    real = data.real
    deep = [*real["deep_ia"][part], *real["deep_ii"][part]]
    rows = answers_of(classifier, young(deep, 5))
    yield from ia_against_ii("Deep II, 5 days: against deep Ia, AUC", rows)
    yield share("Deep II, 5 days: kept", rows["is_kept"][rows["truth"] == "II"].to_numpy())
    rows = answers_of(classifier, young(deep, 10))
    yield _called("Deep II, 10 days: called II", rows, "II")
    yield _called("Deep Ia, 10 days: called Ia", rows, "Ia")
    rows = answers_of(classifier, young([*deep, *real["deep_slsn"][part]], 20))
    yield from _ranking("Deep SLSN-I, 20 days: against the rest, AUC", rows, "p_SLSN-I", ["SLSN-I"])
    simulated = reaching(data.elasticc[part], 5)
    name = "ELAsTiCC, 5 days: Ia against II, AUC"
    yield from ia_against_ii(name, answers_of(classifier, without_redshifts(simulated)))


def _young_ztf(classifier: Classifier, supernovae: Sequence[Labelled]) -> Iterator[Score]:
    early = young(supernovae, 5)
    for how, own in (("", early), (", detections alone", changed(early, LightCurve.detections))):
        rows = answers_of(classifier, own)
        kept = rows["is_kept"][rows["truth"].isin(CORE_COLLAPSE)].to_numpy()
        yield share(f"ZTF core-collapse supernovae, 5 days{how}: kept", kept)
        yield _called(f"ZTF II, 5 days{how}: called II", rows, "II")


def _kinds(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    real = data.real
    ztf = real["ztf"][part]
    rows = answers_of(classifier, [item for item in ztf if item.label in ("II", IIN)])
    yield from _ranking("ZTF IIn, whole: among II, AUC", rows, f"kind_{IIN}", [IIN])

    typed = without_entries([*real["alerts"][part], *real["typed_alerts"][part]])
    rivals = [item for item in typed if item.label in (CV, *SUPERNOVA_LABELS)]
    rows = answers_of(classifier, young(rivals, 5))
    name = "ZTF cataclysmic variables, 5 days: against supernovae, AUC"
    yield from _ranking(name, rows, f"kind_{CV}", [CV])

    rows = answers_of(classifier, at_peak([item for item in typed if item.label == TDE]))
    if "other_kind" in rows:
        yield share("ZTF TDEs, at the peak: called a TDE", (rows["other_kind"] == TDE).to_numpy())

    simulated = without_redshifts(with_kinds(data.plasticc[part]))
    rivals = [i for i in simulated if i.label in (KILONOVA, *SUPERNOVA_LABELS)]
    seen = [item for item in rivals if is_detectable(item.curve)]
    rows = answers_of(classifier, young(changed(seen, as_rubin_sends), 3))
    name = "PLAsTiCC's kilonovae, 3 days: against supernovae, AUC"
    yield from _ranking(name, rows, f"kind_{KILONOVA}", [KILONOVA])


def _fast(classifier: Classifier, data: Datasets) -> Iterator[Score]:
    real = data.real
    ordinary = [*real["ztf"].test, *real["deep_ia"].test, *real["deep_ii"].test]
    kilonovae = [item for item in real["fast"].test if item.label == KILONOVA]
    rows = answers_of(classifier, young([*kilonovae, *ordinary], 3))
    name = "Real kilonovae, 3 days: against supernovae, AUC"
    yield from _ranking(name, rows, f"kind_{KILONOVA}", [KILONOVA])
    rows = answers_of(classifier, young([*real["fast"].test, *ordinary], 5))
    name = "Real fast transients, 5 days: `unusual` against supernovae, AUC"
    yield from _ranking(name, rows, "unusual", [KILONOVA, STRANGE])


def _redshifts(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    real = data.real
    cases = {
        "ZTF": real["ztf"][part],
        "deep Ia": real["deep_ia"][part],
        "deep II": real["deep_ii"][part],
    }
    moments = {f"{name}, whole": own for name, own in cases.items()}
    moments["ZTF, 5 days"] = young(cases["ZTF"], 5)
    for name, own in moments.items():
        rows = answers_of(classifier, [item for item in own if item.true_redshift])
        if "z_estimate" in rows:
            misses = (rows["z_estimate"] - rows["redshift"]).abs()
            median = float(np.median(misses / rows["redshift"]))
            yield Score(f"Redshift, {name}: median relative error", median, len(rows))
            is_inside = (misses < rows["z_estimate_err"]).to_numpy()
            yield share(f"Redshift, {name}: within 1σ", is_inside)


def scores(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    yield from _deep(classifier, data, part)
    yield from _young_ztf(classifier, data.real["ztf"][part])
    yield from _kinds(classifier, data, part)


def checks(classifier: Classifier, data: Datasets, part: Part) -> Iterator[Score]:
    if part == "test":
        yield from _fast(classifier, data)
    yield from _redshifts(classifier, data, part)
