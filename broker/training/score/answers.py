"""A classifier's answers for labelled objects, as a table to score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from broker.classifier.choice import Classifier
from broker.classifier.questions import Question
from broker.training.data.samples import Labelled
from broker.training.kinds import observers_class
from broker.training.score.evaluation import CHUNK_OBJECTS, after_second_detection


def answers_of(classifier: Classifier, objects: Sequence[Labelled]) -> pd.DataFrame:
    """A row for each that gets an answer, with its truth and `classify`'s names for the rest.

    `truth` and `called` are classes as observers name them, and `p_Ia` includes its subtypes.
    """
    rows = []
    for start in range(0, len(objects), CHUNK_OBJECTS):
        chunk = objects[start : start + CHUNK_OBJECTS]
        answers = classifier.classify_all([Question(item.curve, item.context) for item in chunk])
        for item, answer in zip(chunk, answers, strict=True):
            if not (answer.probabilities and answer.top_class):
                continue
            row = {f"p_{observers_class(name)}": 0.0 for name in answer.probabilities}
            for name, probability in answer.probabilities.items():
                row[f"p_{observers_class(name)}"] += probability
            rows.append(
                {
                    "object_id": item.object_id,
                    "label": item.label,
                    "truth": observers_class(item.label),
                    "redshift": item.true_redshift or np.nan,
                    "brightest_njy": item.curve.detections().flux_njy.max(),
                    "called": observers_class(answer.top_class),
                    "is_kept": (answer.supernova_probability or 0.0) > 0.5,
                    "other_kind": answer.other_kind,
                    **row,
                    **{f"kind_{name}": share for name, share in answer.kinds.items()},
                    "z_estimate": answer.z_estimate,
                    "z_estimate_err": answer.z_estimate_err,
                    "unusual": answer.unusual,
                }
            )
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def reaching(objects: Sequence[Labelled], days: float) -> list[Labelled]:
    """That long after the second detection, for those whose light curves go on so long."""
    lasting = [
        item
        for item in objects
        if len(seen := item.curve.mjd[item.curve.detected]) > 1
        and item.curve.mjd[-1] >= seen[1] + days
    ]
    return after_second_detection(lasting, days)


def at_peak(objects: Sequence[Labelled]) -> list[Labelled]:
    def until_peak(item: Labelled) -> Labelled:
        seen = item.curve.detections()
        return item.until(seen.mjd[max(int(seen.flux_njy.argmax()), 1)])

    return [until_peak(item) for item in objects if item.curve.detected.sum() > 1]
