import hashlib
import json
from dataclasses import replace

import pandas as pd
import pytest

import broker
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card
from broker.classifier.model import model_folder
from broker.tables.plain import photometry_frame
from broker.training import transfer
from broker.training.data.samples import Labelled
from tests.support import curve_of, fluxbroker


def test_a_users_own_classes_in_their_own_bands_are_learnt_served_and_evaluated(tmp_path):
    def make(i):
        curve = curve_of(20, seed=i, bands=[5_500.0, 12_500.0])
        return replace(
            curve, flux_njy=curve.flux_njy * (curve.wavelength_aa / 8_000) ** (1 if i % 2 else -1)
        )

    table = pd.concat(photometry_frame(str(i), make(i)) for i in range(60))
    table.to_csv(tmp_path / "in.csv", index=False)
    labels = ["blue", "red"] * 30
    pd.DataFrame({"object_id": range(60), "label": labels}).to_csv(
        tmp_path / "labels.csv", index=False
    )
    fluxbroker("transfer", "in.csv", "labels.csv", "--output", "mine", "--scale", 0.7, cwd=tmp_path)
    assert broker.classify(table, model=tmp_path / "mine").top_class.tolist() == labels
    output = fluxbroker(
        "evaluate", "in.csv", "labels.csv", "--model", "mine", "--json", cwd=tmp_path
    ).stdout
    assert json.loads(output)["without redshift"]["whole"]["confusion"] == {
        "blue": "30 0",
        "red": "0 30",
    }
    assert (tmp_path / "scores.png").exists()

    card = Card.read(tmp_path / "mine")
    *origin, frozen, free = card.stages
    assert origin == Card.read(model_folder("lsst")).stages
    weights = (model_folder("lsst") / "weights.npz").read_bytes()
    assert frozen.start.endswith(hashlib.sha256(weights).hexdigest()) and free.start == frozen.name
    assert free.command == (
        "fluxbroker transfer LIGHTCURVES LABELS --output FOLDER --seed 0 --scale 0.7"
    )
    assert free.data == {
        "labelled objects": card.data["labelled objects"]["train"],
        "examples": 4200,
    }


def test_a_class_with_too_few_objects_is_named():
    objects = [Labelled(str(i), "rare" if i < 3 else "common", curve_of(4)) for i in range(20)]
    with pytest.raises(FluxbrokerError, match="class rare has 3 objects"):
        transfer.split(objects, 0)


def test_labels_that_the_broker_knows_count_in_any_letter_case():
    labels = ["Other", "OTHER", "ia", "Mine"] * 8
    parts = transfer.split([Labelled(str(i), n, curve_of(4)) for i, n in enumerate(labels)], 0)
    assert {item.label for item in parts.train} == {"other", "Ia", "Mine"}
