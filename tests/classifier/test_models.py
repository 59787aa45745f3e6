import hashlib
import json
import shutil

import numpy as np
import pytest

from broker.base import resources
from broker.base.errors import FluxbrokerError
from broker.classifier.choice import Classifier
from broker.classifier.model import Model
from broker.classifier.questions import Question
from broker.context.record import Context
from broker.training.score import evaluation, plasticc_scores
from broker.training.score.evaluation import Predictor
from tests.support import curve_of


def whole_curves(name, case, objects):
    model = Model(name, prior=plasticc_scores.EVEN_PRIOR if name == "lsst" else {})
    objects = plasticc_scores.under_paper_cuts(evaluation.cases(model, objects)[case])
    predictor = Predictor.of(model)
    return predictor.summary(objects, predictor.supernovae)


@pytest.mark.parametrize(
    ("name", "case", "least"),
    [
        ("paper", "with redshift", 0.92),
        ("lsst", "with redshift", 0.97),
        ("lsst", "without redshift", 0.95),
    ],
)
def test_a_shipped_model_tells_the_validation_supernovae_apart(plasticc, name, case, least):
    found = whole_curves(name, case, plasticc)
    assert (found["objects"], found["coverage"]) == (329, 1)
    assert found["auc"] >= least


@pytest.mark.parametrize(
    ("name", "case"),
    [("paper", "with redshift"), ("lsst", "with redshift"), ("lsst", "without redshift")],
)
def test_a_shipped_model_earns_the_auc_on_its_card(plasticc_split, name, case):
    """The test split checks only that the card is true, and sets no bar."""
    found = whole_curves(name, case, plasticc_split.test)
    assert (found["objects"], found["coverage"]) == (532, 1)
    assert found["auc"] == pytest.approx(Model(name).card.scores[case]["whole"]["auc"], abs=5e-4)


def test_the_ztf_model_is_lssts_network_under_another_prior():
    ztf, lsst = Model("ztf"), Model("lsst")
    assert ztf.networks[False].flatbuffer == lsst.networks[False].flatbuffer
    assert ztf.card.prior["Ia"] > lsst.card.prior["Ia"] and ztf.version != lsst.version


def test_a_copy_of_ztf_finds_the_very_network_that_it_was_made_for(tmp_path):
    folder = shutil.copytree(resources.MODELS / "ztf", tmp_path / "mine")
    assert Model(folder).version == Model("ztf").version
    retrained = (resources.MODELS / "lsst/network.tflite").read_bytes() + bytes(16)
    card = json.loads((folder / "model.json").read_text())
    card["shared_network"]["sha256"] = hashlib.sha256(retrained).hexdigest()
    (folder / "model.json").write_text(json.dumps(card))
    with pytest.raises(FluxbrokerError, match="made for another network"):
        Model(folder)
    (tmp_path / "lsst").mkdir()
    (tmp_path / "lsst/network.tflite").write_bytes(retrained)
    assert Model(folder).networks[False].flatbuffer == retrained
    (tmp_path / "lsst/network.tflite").rename(folder / "network.tflite")
    assert Model(folder).networks[False].flatbuffer == retrained


def test_an_answer_is_the_same_to_the_bit_whatever_is_classified_beside_it():
    model, questions = Model("lsst"), [Question(curve_of(1 + n, seed=n)) for n in range(21)]
    alone = [model.classify(*question) for question in questions]
    assert len({answer.top_probability for answer in alone}) == 21
    assert model.classify_all(questions) == alone == model.classify_all(questions[::-1])[::-1]


def test_a_prior_without_the_subtypes_shares_ias_part_among_them():
    card = Model("ztf").card
    coarse = {name: share for name, share in card.prior.items() if name not in ("Iax", "Ia-91bg")}
    coarse["Ia"] += card.prior["Iax"] + card.prior["Ia-91bg"]
    plain, given = (Model("ztf", prior=p).classify(curve_of(5)).probabilities for p in ({}, coarse))
    assert given == pytest.approx(plain)


def test_a_users_prior_reweights_by_bayes_rule_and_changes_the_version():
    plain = Model("lsst")
    doubled = plain.card.prior | {"II": 2 * plain.card.prior["II"]}
    before, after = (m.classify(curve_of(5)) for m in (plain, Model("lsst", prior=doubled)))
    odds = [a.probabilities["II"] / a.probabilities["Ia"] for a in (before, after)]
    assert odds[1] == pytest.approx(2 * odds[0])
    assert before.model_version != after.model_version
    with pytest.raises(FluxbrokerError, match="Ibc has none"):
        Classifier(prior={"Ia": 1})


@pytest.mark.parametrize("name", ["paper", "lsst"])
def test_the_gpflow_engine_gives_the_same_answer(name):
    ours, theirs = (
        Model(name, engine).classify(curve_of(), Context(redshift=0.1))
        for engine in ("compiled", "gpflow")
    )
    np.testing.assert_allclose(*(list(a.probabilities.values()) for a in (ours, theirs)), atol=2e-3)


@pytest.mark.parametrize(
    ("n", "bands", "status"),
    [
        (5, [5e3, 6e3], "too_few_detections"),
        (20, [5e3], "too_few_bands"),
        (6, [5e3, 6e3], "too_short"),
    ],
)
def test_the_papers_model_names_the_cut_that_failed(n, bands, status):
    assert Model("paper").classify(curve_of(n, bands=bands)).status == status


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network": "../lsst/network.tflite"}, "not a model card"),
        ({"shared_network": {"model": "../mine", "sha256": ""}}, "not a model card"),
        ({"format": 4}, "format"),
        ({"recipe": {"kind": "live", "features": ["luck"]}}, "no feature 'luck'"),
        (
            {
                "format": 2,
                "classes": ["Ia", "II"],
                "prior": {"Ia": 0.5, "II": 0.5},
                "outputs": None,
            },
            "does not match",
        ),
        ({"outputs": {"Ia": 1.0}}, "a positive share for each class"),
        ({"recipe": {"kind": "live", "n_days": 10**9}}, "pixels"),
        ({"network": "broken.tflite"}, "cannot load the network"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(tmp_path, change, cause):
    folder = shutil.copytree(resources.MODELS / "lsst", tmp_path / "mine")
    (folder / "broken.tflite").write_bytes(b"cos\nsystem\n")
    card = folder / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(FluxbrokerError, match=cause):
        Model(folder)


def test_the_version_covers_the_features_and_the_recipe(tmp_path):
    folder = shutil.copytree(resources.MODELS / "lsst", tmp_path / "mine")
    card = json.loads((folder / "model.json").read_text())
    versions = set()
    for change in ({}, {"features": card["recipe"]["features"][::-1]}, {"noise_floor": 0.05}):
        (folder / "model.json").write_text(json.dumps(card | {"recipe": card["recipe"] | change}))
        versions.add(Model(folder).version)
    assert len(versions) == 3
