"""A site's answers, against the types that came later."""

import pandas as pd
import pytest
import sqlalchemy as sa
from scipy.stats import binomtest

from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card
from broker.classifier.classes import default_tree
from broker.context.record import Context
from broker.objects import corrections
from broker.objects.labels import BlindAnswer, TypedObject
from broker.service.labels import typed_curves, typed_objects
from broker.service.revise import revise
from broker.training.data.own_site import labelled
from broker.training.score import own_site
from tests.support import alerts_of, curve_of, fluxbroker, store

BOTH = ("team", "tns")
CURVE = curve_of(10)


def blind_times(pipeline, sources=BOTH):
    return {o.name: [a.mjd for a in o.answers] for o in typed_objects(pipeline.settings, sources)}


def test_only_answers_to_alerts_from_before_the_spectrum_count(pipeline, client):
    marked, in_tns, with_redshift = (alerts_of(CURVE, name) for name in "123")
    store(pipeline, marked[:4] + in_tns[:5] + with_redshift[:6])
    revise(pipeline, [("rubin", "1")], "reclassify")
    client.mark("1", type="SN Ia")
    exact = corrections.exact_redshift(0.1)
    revise(pipeline, [("rubin", "3")], "user", lambda one: corrections.set_redshift(one, exact))
    store(pipeline, marked[4:] + alerts_of(CURVE, "2", tns_type="SN II")[5:] + with_redshift[6:])
    client.mark("3", type="SN Ia")

    times = CURVE.mjd.tolist()
    assert blind_times(pipeline) == {
        "rubin:1": times[:4],
        "rubin:2": times[:5],
        "rubin:3": times[:6],
    }
    assert list(blind_times(pipeline, ["tns"])) == ["rubin:2"]

    with pipeline.database.writing() as connection:  # as an earlier release stored them
        connection.execute(sa.text("UPDATE classifications SET is_blind = NULL"))
    assert blind_times(pipeline)["rubin:3"] == times[:6]


def test_an_object_counts_once_with_the_answers_of_all_its_ids_and_the_teams_type(pipeline, client):
    in_ztf = alerts_of(curve_of(3, start=60_030.0), "Z", survey="ztf", dec=-20.0002)
    store(pipeline, alerts_of(CURVE, "1") + in_ztf[:2])
    store(pipeline, [in_ztf[2]._replace(context=Context(tns_type="SN II"))])
    client.mark("1", type="TDE")
    (one,) = typed_objects(pipeline.settings, BOTH)
    assert (one.name, one.type, one.source, len(one.answers)) == ("ztf:Z", "TDE", "team", 12)
    assert typed_objects(pipeline.settings, ["tns"])[0].type == "SN II"


def typed(spectral_type, said, classes=("Ia", "II", "other")):
    """`said` has the top class at each age."""
    answers = [
        BlindAnswer(60_000 + age, dict.fromkeys(classes, 0.1) | {top: 0.8}, "m", "1", None, *"rpc")
        for age, top in said.items()
    ]
    return TypedObject("ztf:x", spectral_type, "team", None, 60_000.0, Context(), answers)


def test_each_moment_is_scored_on_the_last_answer_until_then_and_all_objects_are_accounted_for():
    objects = [
        typed("SN Ia", {1: "II", 2: "Ia", 6: "II", 20: "Ia"}),
        typed("SN Ia-91T", {5: "Ia"}),
        typed("SN Ia", {10: "Ia"}),
        typed("TDE", {30: "II"}),
        typed("SN I", {1: "Ia"}),
        typed("SN II", {}),
        typed("SN II", {1: "II"}, classes=("II", "mine")),
    ]
    result = own_site.score(objects, default_tree().for_labels(["Ia", "II", "other"]))
    table = result.by_moment()
    assert table.objects.tolist() == [1, 2, 3, 4]
    assert table.median_age_days.tolist() == [2, 5.5, 6, 15]
    assert table.right.tolist() == pytest.approx([1, 1 / 2, 2 / 3, 3 / 4])
    assert table.balanced_accuracy.iloc[-1] == 0.5
    assert result.confusion().to_numpy().tolist() == [["Ia", 3, 0, 0], ["other", 0, 1, 0]]
    words = " ".join(result.words)
    for part in ("4 of 7", "SN I (1)", "1 with no stored class", "1 answered only by"):
        assert part in words


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (3, 3), (7, 20)])
def test_the_interval_is_wilsons(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert own_site.wilson_interval(hits, count) == pytest.approx(tuple(expected), abs=1e-4)


def test_training_takes_the_classes_that_have_enough_objects_and_names_the_rest(pipeline, client):
    types = ["SN Ia", "Ia-91T", "SN IIn", "SN IIP", "SN Ic", "SN?"]
    store(pipeline, [alerts_of(CURVE, str(i + 1))[-1] for i in range(len(types))])
    for i, text in enumerate(types):
        client.mark(i + 1, type=text, redshift=0.05)
    stored = typed_curves(pipeline.settings, BOTH)
    objects, words = labelled(stored, default_tree(), 2)
    assert [item.label for item in objects] == ["Ia", "Ia", "II", "II"]
    assert {(len(i.curve), i.true_redshift, i.context.redshift) for i in objects} == {
        (10, 0.05, None)
    }
    assert "SN? (1)" in words[1] and "Ibc (1)" in words[2]
    with pytest.raises(FluxbrokerError, match="two classes with 3"):
        labelled(stored, default_tree(), 3)


def test_the_command_scores_what_the_site_said(pipeline, client, tmp_path):
    store(pipeline, alerts_of(CURVE, "1"))
    with pytest.raises(FluxbrokerError, match="no stored object has a type"):
        typed_objects(pipeline.settings, BOTH)
    client.mark("1", type="SN Ia")
    out = fluxbroker("score", "-o", tmp_path / "scored.csv", settings=pipeline.settings).stdout
    assert out.startswith("Scored 1 of 1 typed objects")
    last, now = pd.read_csv(tmp_path / "scored.csv").iloc[-1], client.look_up("1").facts
    assert all(last[name] == now[name] for name in ("release", "prior", "catalogs"))
    assert last.top_probability == pytest.approx(now["top_probability"])


@pytest.mark.slow
def test_transfer_takes_the_typed_objects_from_the_database(pipeline, client, tmp_path):
    names = [str(i + 1) for i in range(16)]
    store(pipeline, [alerts_of(curve_of(10, seed=int(name)), name)[-1] for name in names])
    for name, text in zip(names, ["SN Ia", "SN IIn"] * 8, strict=True):
        client.mark(name, type=text)
    words = "transfer", "--from-database", "--output", tmp_path / "m", "--scale", 0.03
    fluxbroker(*words, "--workers", 1, settings=pipeline.settings)
    assert Card.read(tmp_path / "m").prior == {"Ia": 0.5, "II": 0.5}
