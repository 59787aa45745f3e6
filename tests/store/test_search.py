from contextlib import closing

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer, Status
from broker.context.record import Context
from broker.objects.facts import facts_of
from broker.objects.filters import Filter
from broker.objects.selection import Selection
from broker.photometry.summary import Summary
from broker.service.client import Client
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import search
from tests.support import alerts_of, curve_of, store

PLACES = [(0.1, 0.0), (359.9, 0.0), (180.0, 89.8), (10.0, 89.9), (200.0, -60.0), (0.0, -90.0)]


@pytest.fixture(scope="module")
def stored(postgres):
    pipeline, rng = (
        Pipeline(Settings(database_url=postgres.new_database()), create=True),
        np.random.default_rng(0),
    )
    for i in range(120):
        ra, dec = PLACES[i % len(PLACES)]
        place = {
            "ra": (ra + rng.normal(0, 2)) % 360,
            "dec": float(np.clip(dec + rng.normal(0, 1), -90, 90)),
        }
        curve = curve_of(int(rng.integers(1, 25)), i, 60_000 + 10 * (i // 12))
        alerts = alerts_of(
            curve,
            str(i),
            survey="ztf" if i % 7 else "rubin",
            redshift=rng.uniform(-0.1, 0.4),
            real_bogus=rng.uniform(-0.2, 1),
            host_name=rng.choice([None, "NGC 1"]),
            known_kind=rng.choice([None, None, None, "star", "AGN"]),
            tns_name=rng.choice([None, "AT 2030a"]),
            tns_type=rng.choice([None, None, "SN Ia"]),
            **place,
        )
        store(pipeline, alerts[-1:])
    with closing(pipeline.database), Client(pipeline.settings) as client:
        yield client


CONDITIONS = {
    "classes": st.lists(st.sampled_from(["ia", "II", "Ibc", "other"]), min_size=1, max_size=4),
    "min_probability": st.floats(0, 1),
    "probability_of": st.sampled_from(["slsn-i", "Ibc", "other"]),
    "min_real_bogus": st.floats(0, 1),
    "min_redshift": st.floats(0, 0.4),
    "max_redshift": st.floats(0, 0.4),
    "max_mwebv": st.floats(0, 0.2),
    "has_host": st.sampled_from([True, "no"]),
    "known_kind": st.lists(st.sampled_from(["star", "agn", "none"]), min_size=1),
    "tns": st.lists(st.sampled_from(["typed", "Reported", "none"]), min_size=1),
    "other_kind": st.lists(st.sampled_from(["star", "AGN", "tde", "artefact"]), min_size=1),
    "max_age_days": st.floats(0, 200),
    "max_magnitude": st.floats(19, 25),
    "trend": st.sampled_from(["rising", "Fading"]),
    "survey": st.just("ztf"),
    "since": st.floats(60_000, 60_100),
    "until": st.floats(60_000, 60_100),
    "positions": st.lists(st.sampled_from(PLACES), min_size=1),
    "radius_arcsec": st.floats(3_600, 18_000),
}


@pytest.mark.parametrize("name", CONDITIONS)
@settings(max_examples=8)
@given(data=st.data())
def test_a_filter_passes_on_the_stream_just_what_it_finds_in_the_database(stored, name, data):
    """With few conditions at a time, since many together leave nothing to compare."""
    others = data.draw(st.lists(st.sampled_from(list(CONDITIONS)), max_size=2))
    rule = Filter(topic="t", **{key: data.draw(CONDITIONS[key]) for key in (name, *others)})
    everything = stored.page(Selection(), "newest", 1_000)

    passing = [
        row
        for row in everything.rows
        if rule.passes(row | {"tns_status": Context.in_row(row).tns_status}, everything.survey_mjd)
    ]
    assert stored.page(rule, "newest", 1_000).rows == passing


def test_that_is_tried_for_every_condition_and_each_tests_a_fact_that_the_stream_has():
    assert set(Selection.conditions()) <= set(CONDITIONS)
    facts = facts_of("ztf", Context(), Summary(), Answer("", "", Status.TOO_SHORT))
    assert {rule.fact for rule in Selection.conditions().values()} <= set(facts)


@pytest.mark.parametrize(("ra", "dec"), PLACES)
@pytest.mark.parametrize("degrees", [1.0, 3.0])
def test_a_cone_is_right_at_the_poles_and_across_zero_ra(stored, ra, dec, degrees):
    everything = stored.objects()
    apart = SkyCoord(everything.ra, everything.dec, unit="deg").separation(
        SkyCoord(ra, dec, unit="deg")
    )
    found = stored.objects(ra=ra, dec=dec, radius_arcsec=3600 * degrees)
    assert len(found) > 0
    assert found.object_id.tolist() == everything.object_id[apart.deg <= degrees].tolist()


@pytest.mark.parametrize(
    ("sort", "column", "sign"),
    [
        ("newest", "last_mjd", -1),
        ("youngest", "first_mjd", -1),
        ("brightest", "magnitude", 1),
        ("probability", "top_probability", -1),
    ],
)
def test_pages_cover_every_object_once_in_order(stored, sort, column, sign):
    rows, after = [], None
    for _ in range(18):
        page = stored.page(Selection(), sort, 7, after)
        rows, after = rows + page.rows, page.next
    assert after is None
    assert len({row["object_id"] for row in rows}) == len(rows) == 120
    keys = [np.inf if row[column] is None else sign * row[column] for row in rows]
    assert keys == sorted(keys)


@pytest.mark.parametrize("name", ["Ibc", "Iax", "other"])
def test_pages_rank_by_one_classs_probability_down_to_the_least(stored, name):
    rows, after = [], None
    while not rows or after:
        page = stored.page(Selection(probability_of=name.upper()), None, 7, after)
        rows, after = rows + page.rows, page.next
    expected = stored.objects()[f"p_{name}"].dropna().sort_values(ascending=False).tolist()
    assert [row["probabilities"][name] for row in rows] == expected
    likely = stored.objects(probability_of=name, min_probability=expected[9])
    assert likely[f"p_{name}"].tolist() == expected[:10]


def test_conditions_on_the_context_mean_what_they_say(stored):
    table = stored.objects()
    for conditions, wanted in (
        ({"has_host": False}, table.host_name.isna()),
        ({"known_kind": "none,AGN"}, table.known_kind != "star"),
        ({"tns": "reported"}, table.tns_name.notna() & table.tns_type.isna()),
        ({"min_redshift": 0.1, "max_redshift": 0.2}, table.redshift.between(0.1, 0.2)),
        (
            {"min_real_bogus": 0.5, "max_mwebv": 0.1},
            (table.real_bogus >= 0.5) & (table.mwebv <= 0.1),
        ),
    ):
        assert 0 < wanted.sum() < len(table)
        assert stored.objects(**conditions).object_id.tolist() == table.object_id[wanted].tolist()


def test_a_misspelt_class_is_an_error_and_not_an_empty_list(stored):
    with pytest.raises(FluxbrokerError, match="there is no 'SNIa'"):
        stored.objects("SNIa")
    with pytest.raises(FluxbrokerError, match="there is no 'SLSN'"):
        stored.objects(probability_of="SLSN")
    with pytest.raises(FluxbrokerError, match="known_kind: give any of star, AGN, none"):
        stored.objects(known_kind="quasar")


def test_an_id_that_two_surveys_share_needs_its_survey(pipeline, client):
    store(pipeline, alerts_of(curve_of(2), "5") + alerts_of(curve_of(3), "5", survey="plasticc"))
    with pytest.raises(FluxbrokerError, match="plasticc:5 or rubin:5"):
        client.photometry("5")
    assert len(client.photometry("plasticc:5")) == 3


def test_an_export_keeps_an_object_that_alerts_between_its_pages(pipeline, client, monkeypatch):
    for i in range(3):
        store(pipeline, alerts_of(curve_of(2, start=60_000 + i), str(i)))
    search_a_page = search.search

    def then_an_alert(*given):
        found = search_a_page(*given)
        store(pipeline, alerts_of(curve_of(9), "0"))
        return found

    monkeypatch.setattr("broker.service.client.MAX_PAGE_SIZE", 1)
    monkeypatch.setattr(search, "search", then_an_alert)
    assert client.objects().object_id.tolist() == ["2", "1", "0"]
