import io
from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer, Status
from broker.context.record import Context
from broker.objects.facts import facts_of
from broker.objects.filters import Filter
from broker.objects.selection import Selection
from broker.objects.separations import separation_of
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary
from broker.service.client import Client
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import search
from broker.tables.parts import in_parts
from tests.support import alerts_of, curve_of, flagged_point, store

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
            "dec": float(np.degrees(np.arcsin(np.sin(np.radians(dec + rng.normal(0, 1)))))),
        }
        curve = curve_of(int(rng.integers(1, 25)), i, 60_000 + 10 * (i // 12))
        if i % 40 == 39:
            curve = flagged_point(curve.mjd[0])
        if i % 3:
            curve = curve.merged(LightCurve.of([curve.mjd[0] - 3], [6e3], [0], [50], [0]))
        alerts = alerts_of(
            curve,
            str(i),
            survey="ztf" if i % 7 else "rubin",
            redshift=rng.uniform(-0.1, 0.4),
            real_bogus=rng.uniform(-0.2, 1),
            host_name=rng.choice([None, "NGC 1"]),
            host_arcsec=rng.uniform(-2, 10),
            known_kind=rng.choice([None, None, None, "star", "AGN"]),
            tns_name=rng.choice([None, "AT 2023a"]),
            tns_type=rng.choice([None, None, "SN Ia"]),
            **place,
        )
        store(pipeline, alerts[-3:])
    with closing(pipeline.database), Client(pipeline.settings) as client:
        for i in range(0, 120, 2):
            said = {"type": "SN Ia"} if i % 3 else {"note": "look again"}
            client.mark(i, rng.choice([None, "good", "junk"]), **said)
        yield client


CONDITIONS = {
    "classes": st.lists(
        st.sampled_from(["ia", "II", "Ibc", "other", "Unclassified"]), min_size=1, max_size=4
    ),
    "min_probability": st.floats(0, 1),
    "probability_of": st.sampled_from(["slsn-i", "Ibc", "other", "Any supernova", "tde", "star"]),
    "min_z_estimate": st.floats(0, 0.4),
    "max_z_estimate": st.floats(0, 0.4),
    "min_absolute_magnitude": st.floats(-22, -16),
    "max_absolute_magnitude": st.floats(-22, -16),
    "min_unusual": st.floats(0, 1),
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
    "min_nights": st.integers(0, 20),
    "max_nights": st.integers(0, 20),
    "infants": st.sampled_from([True, "no"]),
    "first_alerts": st.booleans(),
    "max_probability": st.floats(0, 1),
    "max_non_detection_days": st.floats(20, 200),
    "min_rise_rate": st.floats(-0.1, 0.1),
    "max_rise_rate": st.floats(-0.1, 0.1),
    "min_colour": st.floats(-0.3, 0.3),
    "max_colour": st.floats(-0.3, 0.3),
    "min_galactic_latitude": st.floats(0, 60),
    "min_host_arcsec": st.floats(0, 10),
    "max_host_arcsec": st.floats(0, 10),
    "mark": st.lists(st.sampled_from(["good", "Junk", "none"]), min_size=1),
    "has_team_type": st.sampled_from([True, "no"]),
    "team_type": st.sampled_from(["sn ia", "SN II, SN Ia", "TDE"]),
    "has_note": st.sampled_from([True, "no"]),
    "positions": st.lists(st.sampled_from(PLACES), min_size=1),
}


@pytest.mark.parametrize("name", CONDITIONS)
@settings(max_examples=8)
@given(data=st.data())
def test_a_filter_passes_on_the_stream_just_what_it_finds_in_the_database(stored, name, data):
    """With few conditions at a time, since many together leave nothing to compare."""
    others = data.draw(st.lists(st.sampled_from(list(CONDITIONS)), max_size=2))
    chosen = {key: data.draw(CONDITIONS[key]) for key in (name, *others)}
    if "positions" in chosen:
        chosen["radius_arcsec"] = data.draw(st.floats(3_600, 18_000))
    rule = Filter(topic="t", **chosen)
    everything = stored.page(Selection(), "newest", 1_000)

    passing = [
        row
        for row in everything.rows
        if rule.passes(
            row | {"tns_status": Context.in_row(row).tns_status}, everything.now_mjd[row["survey"]]
        )
    ]
    listed = stored.page(rule, "newest", 1_000).rows
    assert listed == [row | separation_of(row, rule) for row in passing]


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
        ("youngest", "age_days", 1),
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


@pytest.mark.parametrize(
    ("sort", "column", "is_ascending"),
    [
        ("non-detection", "non_detection_days", True),
        ("rising", "rise_rate", False),
        ("bluest", "colour", True),
        ("nearest", "redshift", True),
    ],
)
def test_a_sort_by_a_fact_lists_those_that_have_it(stored, sort, column, is_ascending):
    then = {"as_of": 60_020} if sort == "rising" else {}  # by now, none is rising any more
    expected = stored.objects(**then)[column].dropna().sort_values(ascending=is_ascending).tolist()
    expected = [value for value in expected if value > 0 or sort != "rising"]
    assert 0 < len(expected) < 120
    assert stored.objects(sort=sort, **then)[column].tolist() == expected
    assert stored.count(Selection(**then), sort) == len(expected)


@pytest.mark.parametrize("conditions", [{}, {"probability_of": "Iax"}, {"probability_of": "SN"}])
def test_previous_leads_back_through_the_same_pages(stored, conditions):
    selection = Selection(**conditions)
    pages = [stored.page(selection, None, 16)]
    while pages[-1].next:
        pages.append(stored.page(selection, None, 16, pages[-1].next))
    assert pages[0].previous is None and len(pages) > 5
    for earlier, later in pairwise(pages):
        assert stored.page(selection, None, 16, before=later.previous) == earlier
    assert stored.count(selection, None) == sum(len(page.rows) for page in pages)


def test_in_a_large_database_a_narrowed_list_is_counted_only_on_request(stored, monkeypatch):
    monkeypatch.setattr("broker.service.client.QUICK_COUNT_OBJECTS", 100)
    assert stored.count(Selection(), None, quick=True) == 120
    assert stored.count(Selection(survey="rubin"), None, quick=True) is None
    assert stored.count(Selection(survey="rubin"), None) == 18


def test_any_supernova_is_all_but_other_and_the_unclassified_can_be_listed(stored):
    table = stored.objects()
    likely = stored.objects(probability_of="supernova", min_probability=0.5)
    assert likely.p_other.tolist() == sorted(table.p_other[table.p_other <= 0.5])
    unclassified = table.object_id[table.top_class.isna()].tolist()
    assert stored.objects("unclassified").object_id.tolist() == unclassified != []


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "votable"])
def test_an_export_in_parts_equals_one_made_whole(stored, monkeypatch, kind):
    def exported():
        data = io.BytesIO(b"".join(in_parts(stored.frames(Selection(), "probability"), kind)))
        if kind == "votable":
            return Table.read(data, format=kind).to_pandas()
        return getattr(pd, f"read_{kind}")(data)

    whole = exported()
    monkeypatch.setattr("broker.service.client.EXPORT_ROWS", 2)  # the last have no probabilities
    assert len(whole) == 120
    pd.testing.assert_frame_equal(exported(), whole)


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
    store(
        pipeline, alerts_of(curve_of(2), "5") + alerts_of(curve_of(3), "5", survey="plasticc", ra=0)
    )
    with pytest.raises(FluxbrokerError, match="plasticc:5 or rubin:5"):
        client.photometry("5")
    assert len(client.photometry("plasticc:5")) == 3


@pytest.mark.parametrize(
    "typed",
    [
        "ZTF 21abiuvdk",
        " ztf:ztf21abiuvdk",
        "ZTF: ZTF21ABIUVDK",
        "SN 2021rfs",
        "at2021RFS",
        "2021rfs",
    ],
)
def test_an_object_is_found_by_its_names_as_people_type_them(pipeline, client, typed):
    for name, in_tns in (("ZTF21abiuvdk", "SN 2021rfs"), ("ZTF21other", "AT 2021rf")):
        store(pipeline, alerts_of(curve_of(1, start=59_400), name, survey="ztf", tns_name=in_tns))
    assert client.look_up(typed).facts["object_id"] == "ZTF21abiuvdk"


def test_an_export_keeps_an_object_that_alerts_between_its_pages(pipeline, client, monkeypatch):
    for i in range(3):
        store(pipeline, alerts_of(curve_of(2, start=60_000 + i), str(i)))
    search_a_page = search.search

    def then_an_alert(*given):
        found = search_a_page(*given)
        store(pipeline, alerts_of(curve_of(9), "0"))
        return found

    monkeypatch.setattr("broker.service.client.EXPORT_ROWS", 1)
    monkeypatch.setattr(search, "search", then_an_alert)
    assert client.objects().object_id.tolist() == ["2", "1", "0"]
