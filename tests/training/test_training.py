import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import broker
from broker.base.errors import FluxbrokerError
from broker.classifier.model import Model, model_folder
from broker.service.client import photometry_frame
from broker.training import transfer
from broker.training.augment.examples import whole
from broker.training.data.samples import Labelled
from broker.training.fit import live
from broker.training.fit.fitting import Schedule, fit, logits_of, softmax
from tests.support import curve_of, fluxbroker


@pytest.fixture(scope="module")
def batch(plasticc):
    model = Model("lsst")
    return whole(plasticc[::8], model.card.recipe, model.classes)


def test_litert_serves_what_keras_computes_from_the_shipped_weights(batch):
    model, logits = Model("lsst"), []
    for start in live.starts_from(model_folder("lsst")):
        network = live.new_network(batch, len(start.classes), 0)
        network.set_weights(start.weights)
        logits.append(logits_of(network, batch))
    served = np.array(
        list(map(model.networks[True], batch.images.astype(np.float32), batch.scalars))
    )
    scaled = np.mean(logits, axis=0) / model.card.training["temperature"]
    offsets = np.median(
        np.log(served / served[:, :1]) - (scaled - scaled[:, :1]), axis=0
    )  # the prior's
    np.testing.assert_allclose(
        served, softmax(scaled + offsets), atol=0.01
    )  # the weights are float16


def test_an_interrupted_fit_resumes_to_the_same_weights(batch, tmp_path):
    schedule, rounds = Schedule(9, 1e-3, rounds=3, batch_size=16), []

    def judge(_):
        rounds.append(None)
        if len(rounds) == 2:
            raise KeyboardInterrupt
        return -len(rounds)

    def train(*arguments):
        return fit(live.new_network(batch, 7, 0), batch, schedule, 0, *arguments)

    with pytest.raises(KeyboardInterrupt):
        train(judge, tmp_path / "checkpoint")
    resumed = train(judge, tmp_path / "checkpoint")
    assert len(rounds) == 4
    for ours, uninterrupted in zip(resumed, train(), strict=True):
        np.testing.assert_array_equal(ours, uninterrupted)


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


def test_a_class_with_too_few_objects_is_named():
    objects = [Labelled(str(i), "rare" if i < 3 else "common", curve_of(4)) for i in range(20)]
    with pytest.raises(FluxbrokerError, match="class rare has 3 objects"):
        transfer.split(objects, 0)
