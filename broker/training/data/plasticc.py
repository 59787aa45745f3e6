"""PLAsTiCC as labelled objects."""

from pathlib import Path

from broker.base.errors import FluxbrokerError
from broker.photometry.units import usable_redshift
from broker.tables.grouping import CurveReader
from broker.tables.metadata import read_metadata
from broker.training.data.samples import Labelled
from broker.training.data.truth import read_truth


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
