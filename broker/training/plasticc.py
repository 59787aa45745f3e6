"""PLAsTiCC as labelled objects."""

from pathlib import Path

from broker.errors import FluxbrokerError
from broker.photometry.grouping import CurveReader
from broker.photometry.metadata import read_metadata
from broker.photometry.plasticc import read_truth
from broker.photometry.units import usable_redshift
from broker.training.samples import Labelled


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
