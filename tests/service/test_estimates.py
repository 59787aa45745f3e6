"""Kinds, estimates and embeddings, from a model whose answers are scripted, to every face."""

import io
import json
from contextlib import closing
from dataclasses import asdict, replace

import fastavro
import numpy as np
import pytest
import sqlalchemy as sa
from astropy.cosmology import FlatLambdaCDM
from pydantic_core import to_json

from broker.alerts import classification
from broker.alerts.schemas import own_schema
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer, Status
from broker.classifier.luminosity import luminosities
from broker.classifier.questions import Questions
from broker.cli.tonight import print_targets
from broker.context.record import Context
from broker.context.site import Site
from broker.objects.filters import Filter
from broker.objects.notices import Owed, notice_of
from broker.objects.selection import Selection
from broker.observing.targets import night_of, plan_night
from broker.photometry.curve import LightCurve
from broker.service.client import Client
from broker.service.revise import revise
from broker.store import lookup
from broker.store.tables import outbox
from tests.scripted import SCRIPT, add, scripted
from tests.support import curve_of, fluxbroker

NIGHT = night_of(Site(latitude=-30, longitude=0, limiting_magnitude=26), "2023-03-19")


def messages(pipeline, topic=""):
    query = sa.select(outbox.c.value).where(outbox.c.topic == topic) if topic else outbox.select()
    with pipeline.database.reading() as connection:
        return [bytes(row.value) for row in connection.execute(query.order_by(outbox.c.id))]


@pytest.fixture(scope="module")
def site(postgres):
    rule = Filter(topic="flares", probability_of="tde", min_probability=0.3)
    pipeline = scripted(postgres, filters={"flares": rule})
    for name in SCRIPT:
        told = {"redshift": 0.05, "redshift_source": "user"} if name == "flare" else {}
        add(pipeline, name, **told)
    with closing(pipeline.database), Client(pipeline.settings) as client:
        client.pipeline = pipeline
        yield client


@pytest.mark.parametrize(
    ("conditions", "names"),
    [
        ({"probability_of": "tde"}, "flare own far near star"),
        ({"probability_of": "star", "min_probability": 0.1}, "star near"),
        ({"probability_of": "nova"}, "star"),
        ({"probability_of": "supernova", "max_probability": 0.7}, "own flare star"),
        ({"sort": "unusual"}, "star far flare near"),
        ({"min_unusual": 0.7, "sort": "unusual"}, "star far"),
        ({"sort": "nearest-estimate"}, "near far"),
        ({"max_z_estimate": 0.2}, "near"),
        ({"min_z_estimate": 0.05}, "far"),
        ({"sort": "luminous"}, "far flare near"),
        ({"max_absolute_magnitude": "−20"}, "far"),
        ({"min_absolute_magnitude": -15.5}, "near"),
    ],
)
def test_lists_select_and_rank_on_each_and_a_filter_agrees(site, monkeypatch, conditions, names):
    monkeypatch.setattr("broker.service.client.EXPORT_ROWS", 1)  # across the edge of each index
    assert site.objects(**conditions).object_id.tolist() == names.split()
    rule = Filter(topic="t", **{key: value for key, value in conditions.items() if key != "sort"})
    if rule.given:
        rows = site.page(Selection(), None, 10).rows
        assert {row["object_id"] for row in rows if rule.passes(row, 0)} == set(names.split())


def test_a_kind_reaches_a_filters_topic(site):
    sent = map(classification.decode, messages(site.pipeline, "flares"))
    assert [record["objectId"] for record in sent] == ["flare", "own"]


def test_a_kind_that_is_asked_for_as_a_class_is_explained(site):
    with pytest.raises(FluxbrokerError, match="AGN is a kind within other, so ask for its prob"):
        site.objects("agn")


def test_tables_have_the_values_and_no_estimate_where_it_means_nothing(site):
    table = site.objects().set_index("object_id")
    assert table.kind_TDE[["near", "flare"]].tolist() == [3e-9, 0.9]
    assert table.z_estimate.dropna().to_dict() == {"near": 0.02, "far": 0.5}
    bases = {"near": "estimate", "far": "estimate", "flare": "measured"}
    assert table.absolute_magnitude_basis.dropna().to_dict() == bases
    assert table.embedding["flare"].split() == ["2.5", *["0.25"] * 15]
    (answer,) = site.history("star").to_dict("records")
    assert (answer["z_estimate"], answer["kind_star"], answer["unusual"]) == (0.01, 0.69, 0.95)


def test_the_table_marks_each_estimate_as_one(site):
    table = fluxbroker(
        "query", "--probability-of", "tde", "--min-absolute-magnitude", -30, settings=site.settings
    )
    header, flare, far, _ = (" ".join(line.split()) for line in table.stdout.splitlines())
    assert "kind p_TDE" in header and "TDE 0.90" in flare and "estimate" not in flare
    assert "0.50 ± 0.05 estimate" in far and "± 0.2 estimate" in far


def test_tonights_table_shows_the_probability_that_was_asked_for(site, capsys):
    print_targets(plan_night(site, NIGHT, Selection(probability_of="TDE")), 1)
    header, row = (line.split() for line in capsys.readouterr().out.splitlines())
    assert header[3:6] == ["p_TDE", "class", "p_class"] and header[-1] == "kind"
    assert (row[4], row[-2:]) == ("0.90", ["TDE", "0.90"])


def test_a_notice_names_the_kind(site):
    with site.pipeline.database.reading() as connection:
        row = lookup.current_row(connection, ("rubin", "flare"))
    notice = notice_of(Owed("team", "flares", "rubin", "flare"), row, 60_020)
    assert "Most likely TDE, 0.90" in notice.text("") and "Absolute magnitude -1" in notice.text("")
    assert json.loads(json.dumps(notice.record("")))["kinds"]["TDE"] == 0.9


@pytest.mark.parametrize(
    ("conditions", "names"),
    [
        ({"probability_of": "TDE", "min_probability": 0.1}, "flare own far"),
        ({"other_kind": "TDE,star"}, "flare star"),
        ({"min_unusual": 0.5}, "star far flare"),
        ({"max_z_estimate": 0.1}, "near"),
    ],
)
def test_tonight_selects_and_weighs_by_what_was_asked_for(site, conditions, names):
    plan = plan_night(site, NIGHT, Selection(**conditions))
    by_chance = sorted(plan.targets, key=lambda target: -target.factors.chance)
    assert [target.facts["object_id"] for target in by_chance] == names.split()
    assert plan.frame().set_index("object_id").kind_TDE[names.split()[0]] > 0


def test_a_crowd_of_stars_does_not_keep_a_rare_kind_off_tonights_list(postgres, monkeypatch):
    pipeline = scripted(postgres)
    with closing(pipeline.database), Client(pipeline.settings) as client:
        add(pipeline, "flare")
        for name in "abc":  # as bright, and so listed before it
            add(pipeline, name, like="star")
        monkeypatch.setattr("broker.observing.targets.MAX_PAGE_SIZE", 2)
        plan = plan_night(client, NIGHT, Selection(probability_of="TDE"))
    assert [target.name for target in plan.targets] == ["rubin:flare"]
    assert "Only those with a probability of 0.01 or more were weighed." in plan.summary()


def test_a_stored_answer_comes_back_whole(site):
    for name in SCRIPT:
        stored = site.look_up(name)
        fresh = site.pipeline.classifier.classify(curve_of(8), Context.in_row(stored.facts))
        expected = json.loads(to_json(asdict(fresh)))
        found = {**stored.facts, **stored.history[-1]}
        assert {field: found[field] for field in expected} == expected


def test_messages_carry_them_and_an_earlier_schema_still_reads(site):
    body = next(m for m in messages(site.pipeline) if classification.decode(m)["objectId"] == "far")
    record, given = classification.decode(body), SCRIPT["far"]
    assert (record["kinds"], record["zEstimate"], record["unusual"]) == (given["kinds"], 0.5, 0.85)
    assert tuple(record["embedding"]) == given["embedding"]
    assert record["absoluteMagnitude"] == site.look_up("far").facts["absolute_magnitude"]
    earlier = json.loads(json.dumps(own_schema("classification")))
    names = [field["name"] for field in earlier["fields"]]
    del earlier["fields"][names.index("forecast") + 1 :]
    assert fastavro.schemaless_reader(io.BytesIO(body), earlier).items() <= record.items()


def test_linked_ids_share_the_values_and_reclassify_replaces_them(postgres):
    script = dict(SCRIPT)
    pipeline = scripted(postgres, script)
    with closing(pipeline.database), Client(pipeline.settings) as client:
        for name in ("a", "b"):
            add(pipeline, name, like="far", ra=50.0, dec=5.0)
        assert [client.look_up(name).facts["embedding"][0] for name in "ab"] == [1, 1]
        assert client.objects(min_unusual=0.8).other_ids.size == 1

        script["far"] = SCRIPT["own"]
        revise(pipeline, [("rubin", "a")], "reclassify")
        for facts in (client.look_up(name).facts for name in "ab"):
            assert facts["kinds"] == {}
            assert facts["embedding"] is facts["unusual"] is facts["absolute_magnitude"] is None


ONE_POINT = LightCurve.of([6e4], [6_000.0], [10 ** (0.4 * (31.4 - 20))], [1e-3], [True])
SUPERNOVA = Answer(
    "", "", Status.CLASSIFIED, forecast_as="supernova", z_estimate=0.3, z_estimate_err=0.03
)


def luminosity_of(answer, curve, context):
    return luminosities([answer], Questions.of([(curve, context)]))[0]


@pytest.mark.parametrize("z", [0.01, 0.1, 0.5, 1.5])
def test_the_absolute_magnitude_is_astropys_with_dust_and_the_stretched_band(z):
    found = luminosity_of(SUPERNOVA, ONE_POINT, Context(redshift=z, mwebv=0.1))
    modulus = FlatLambdaCDM(70, 0.3).distmod(z).value
    expected = 20 - 0.269 - modulus + 2.5 * np.log10(1 + z)
    assert found.absolute_magnitude == pytest.approx(expected, abs=0.04)
    assert found.absolute_magnitude_basis == "measured"


def test_an_estimate_outranks_a_photo_z_but_only_for_a_likely_supernova():
    rough = Context(redshift=0.6, redshift_kind="photometric")
    estimated = luminosity_of(SUPERNOVA, ONE_POINT, rough)
    assert estimated == luminosity_of(SUPERNOVA, ONE_POINT, Context())
    assert estimated[1:] == (pytest.approx(0.217, abs=0.001), "estimate")
    flare, star = (replace(SUPERNOVA, forecast_as=name) for name in ("TDE", None))
    assert luminosity_of(flare, ONE_POINT, rough).absolute_magnitude_basis == "photo-z"
    assert luminosity_of(flare, ONE_POINT, Context()).absolute_magnitude is None
    assert luminosity_of(star, ONE_POINT, Context(redshift=0.1)).absolute_magnitude is None


def test_cutouts_are_kept_for_any_likely_transient_and_for_the_highly_unusual():
    star = replace(SUPERNOVA, forecast_as=None, unusual=0.2)
    assert not star.is_worth_a_look
    assert replace(star, unusual=0.95).is_worth_a_look
    assert replace(star, forecast_as="kilonova").is_worth_a_look
