from contextlib import closing

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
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
            redshift=rng.uniform(0.02, 0.4),
            **place,
        )
        store(pipeline, alerts[-1:])
    with closing(pipeline.database), Client(pipeline.settings) as client:
        yield client


CONDITIONS = {
    "classes": st.lists(st.sampled_from(["ia", "II", "Ibc", "other"]), min_size=1, max_size=4),
    "min_probability": st.floats(0, 1),
    "max_age_days": st.floats(0, 200),
    "max_magnitude": st.floats(19, 25),
    "trend": st.sampled_from(["rising", "Fading"]),
    "survey": st.just("ztf"),
    "since": st.floats(60_000, 60_100),
    "until": st.floats(60_000, 60_100),
    "positions": st.lists(st.sampled_from(PLACES), min_size=1),
    "radius_arcsec": st.floats(3_600, 18_000),
}


@given(st.fixed_dictionaries({}, optional=CONDITIONS))
def test_a_filter_passes_on_the_stream_just_what_it_finds_in_the_database(stored, given):
    rule, everything = Filter(topic="t", **given), stored.page(Selection(), "newest", 1_000)

    passing = [row for row in everything.rows if rule.passes(row, everything.survey_mjd)]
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


def test_a_misspelt_class_is_an_error_and_not_an_empty_list(stored):
    with pytest.raises(FluxbrokerError, match="there is no 'SNIa'"):
        stored.objects("SNIa")


def test_an_id_that_two_surveys_share_needs_its_survey(pipeline, client):
    store(pipeline, alerts_of(curve_of(2), "5") + alerts_of(curve_of(3), "5", survey="plasticc"))
    with pytest.raises(FluxbrokerError, match="plasticc:5 or rubin:5"):
        client.photometry("5")
    assert len(client.photometry("plasticc:5")) == 3
