"""PLAsTiCC as labelled objects, split by object."""

from collections.abc import Callable
from pathlib import Path

from broker.errors import FluxbrokerError
from broker.photometry.grouping import CurveReader
from broker.photometry.metadata import read_metadata
from broker.photometry.plasticc import read_truth
from broker.photometry.units import usable_redshift
from broker.training.samples import Labelled, Split, take_fraction

SPLIT_SEED = 2018


def read_plasticc(lightcurves: Path, metadata: Path) -> list[Labelled]:
    facts = read_truth(metadata).join(read_metadata(metadata)).to_dict("index")
    objects = []
    for object_id, curve in CurveReader([lightcurves]):
        if (row := facts.get(object_id)) is None:
            raise FluxbrokerError(f"{metadata} has no row for object {object_id}")
        photo_z, true_z = usable_redshift(row["redshift"]), usable_redshift(row["true_z"])
        kind = f"{row['target']:.0f}"
        objects.append(Labelled(object_id, row["label"], curve, photo_z, true_z, kind))
    return objects


def split_plasticc(
    objects: list[Labelled], is_test: Callable[[str], bool], fraction: float
) -> Split:
    rest = [item for item in objects if not is_test(item.object_id)]
    validation, train = take_fraction(rest, fraction, SPLIT_SEED)
    return Split(train, validation, [item for item in objects if is_test(item.object_id)])
