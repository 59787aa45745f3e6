"""A few objects, for commands that would take long on all."""

import shutil

import pandas as pd

from broker.training.data.download import plasticc_sample
from broker.training.data.truth import read_truth


def write_some_of_plasticc(name, per_class, lightcurves, metadata):
    """Returns the labels of the objects that were kept."""
    all_lightcurves, all_metadata = plasticc_sample(name)
    labels = read_truth(all_metadata)["label"]
    chosen = labels.groupby(labels).head(per_class)
    points = pd.read_csv(all_lightcurves)
    points[points.object_id.isin(chosen.index.astype(int))].to_csv(lightcurves, index=False)
    shutil.copy(all_metadata, metadata)
    return chosen


def write_real_supernovae(data, folder):
    """A file for each of some deep Ia and II, and one table of their positions and redshifts."""
    (folder / "supernovae").mkdir()
    tables = []
    for name, step in (("sky/deep_ia", 40), ("rare/ps1_ii", 10)):
        tables.append(pd.read_csv(data / f"{name}_objects.csv")[::step])
        points = pd.read_csv(data / f"{name}_lightcurves.csv.xz").assign(flux_unit="nJy")
        for object_id in tables[-1]["object_id"]:
            own = points[points["object_id"] == object_id]
            own.to_csv(folder / "supernovae" / f"{object_id}.csv", index=False)
    facts = pd.concat(tables)[["object_id", "ra", "dec", "redshift"]]
    facts.to_csv(folder / "redshifts.csv", index=False)
