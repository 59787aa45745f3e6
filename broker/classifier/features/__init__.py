"""Named numbers of order 1, which keep what a normalised heatmap loses.

A model's card lists those that it reads. A feature's formula therefore never changes: to improve
one, add another under a new name.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from broker.base.arrays import Array, Floats
from broker.classifier.features import (
    detection,
    distance,
    history,
    host,
    last_limit,
    pace,
    place,
    repairs,
    shape,
    surroundings,
    template,
    trust,
    ultraviolet,
    visits,
)
from broker.classifier.features.evidence import Evidence

# Each function gives an array for each field of its NamedTuple, with an entry for each light curve.
# A feature may be NaN where a fact is unknown, and the network then reads 0.
GROUPS: dict[Callable[[Evidence], Iterable[Array]], Any] = {
    distance.measure: distance.Distance,
    shape.measure: shape.Shape,
    history.measure: history.History,
    repairs.measure: repairs.Repairs,
    surroundings.measure: surroundings.Surroundings,
    trust.measure: trust.Trust,
    place.measure: place.Place,
    pace.measure: pace.Pace,
    visits.measure: visits.Visits,
    last_limit.measure: last_limit.LastLimit,
    host.measure: host.Host,
    template.measure: template.Template,
    detection.measure: detection.Detection,
    ultraviolet.measure: ultraviolet.Ultraviolet,
}
NAMES = tuple(name for group in GROUPS.values() for name in group._fields)


def features_of(evidence: Evidence, names: Sequence[str]) -> Floats:
    """A row of the named features for each light curve. Only their groups are worked out."""
    columns: dict[str, Array] = {}
    for measure, group in GROUPS.items():
        if not set(group._fields).isdisjoint(names):
            columns.update(zip(group._fields, measure(evidence), strict=True))
    table = np.array([columns[name] for name in names], np.float32)
    table[np.isnan(table)] = 0.0
    return table.reshape(len(names), len(evidence.batch)).T
