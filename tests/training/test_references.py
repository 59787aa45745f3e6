import shutil
from types import SimpleNamespace

import numpy as np

from broker.base.resources import MODELS
from broker.classifier.questions import Question
from broker.studies.explanation import Explainer
from broker.studies.references import References
from broker.training.data.listing import Use
from broker.training.data.samples import Labelled
from broker.training.references import write_references
from tests.support import curve_of


def test_similar_supernovae_are_from_training_and_thresholds_from_validation(tmp_path):
    parts = {
        "train": [
            *(Labelled(f"sn{n}", "Ia", curve_of(seed=n), true_redshift=0.1) for n in range(3)),
            Labelled("by its light curve", "Ia", curve_of(), kind="photometric"),
            Labelled("no supernova", "AGN", curve_of()),
        ],
        "validation": [Labelled(f"held{n}", "II", curve_of(seed=n)) for n in range(20)],
    }
    data = SimpleNamespace(used_as=lambda use, part: parts[part] if use is Use.ZTF else [])
    for name in ("lsst", "ztf"):
        shutil.copytree(MODELS / name, tmp_path / name)
    references = References.read(write_references(tmp_path, data))
    assert references.names.tolist() == ["sn0", "sn1", "sn2"]
    can_be_ruled_out = references.classes[np.any(references.thresholds > 0, axis=(0, 1))]
    assert can_be_ruled_out.tolist() == ["II"]

    found = Explainer(tmp_path / "lsst").of("sn0", Question(curve_of(seed=0)))
    assert set(found.similar["name"]) == {"sn1", "sn2"}
    assert sorted(found.not_ruled_out) == sorted(references.classes)
