"""A few of PLAsTiCC's objects, for commands that would take long on all."""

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
