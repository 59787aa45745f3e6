"""Lists, filters and targets for objects that have only just been found. Answers are scripted."""

import json
from contextlib import closing

import numpy as np
import pytest

import broker
from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.classifier.answer import Status
from broker.objects.filters import Filter
from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve
from broker.photometry.units import njy_per_count
from broker.service.client import Client
from tests.scripted import said, scripted
from tests.support import alerts_of, fluxbroker, store

EVENING, TONIGHT_MJD = "2023-03-09", 60_013.3
CLASSIFIED = {"status": Status.CLASSIFIED}
SUPERNOVA = said(0.1, {"star": 0.1}, "supernova", 0.05, 0.1, 0.0) | CLASSIFIED
SCRIPT = {
    None: SUPERNOVA,
    "supernova": SUPERNOVA,
    "star": said(0.99, {"star": 0.99}, None, 0.05, 0.1, 0.0) | CLASSIFIED,
    "kilonova": said(0.97, {"kilonova": 0.95, "star": 0.02}, "kilonova", 0.01, 0.1, 0.0)
    | CLASSIFIED,
}


@pytest.fixture
def site(postgres):
    pipeline = scripted(postgres, SCRIPT, model="lsst")
    with closing(pipeline.database), Client(pipeline.settings) as client:
        client.pipeline = pipeline
        yield client


def put(site, name, magnitudes, like=None, **facts):
    """`magnitudes` are by the days before tonight, with None for a limit of 20.5."""
    ra = 130.0 + 5 * len(site.objects())
    flux = np.array([njy_per_count(mag) if mag else 0.0 for mag in magnitudes.values()])
    mjd, ones = TONIGHT_MJD - np.array([*magnitudes], float), np.ones(len(flux))
    noise = ones * njy_per_count(20.5) / 5
    curve = LightCurve.of(mjd, ones * wavelength_of("ztfr"), flux, noise, flux > 0)
    facts = {"ra": ra, "dec": 30.0, "host_name": like} | facts
    store(site.pipeline, alerts_of(curve, name, survey="ztf", **facts))


def names(frame):
    return frame.object_id.tolist()


def tonight(site, limit=20, **conditions):
    return broker.tonight(site, "palomar", EVENING, limiting_magnitude=limit, **conditions)


def test_lists_show_the_nights_and_select_on_them(site):
    put(site, "once", {1: 19})
    put(site, "pair", {1.02: 19, 1: 19})
    put(site, "back", {4: 19, 1.02: 19, 1: 19})
    found = site.objects().set_index("object_id")
    assert found.n_nights.to_dict() == {"once": 1, "pair": 1, "back": 2}
    assert names(site.objects(min_nights=2)) == names(tonight(site, min_nights=2)) == ["back"]
    assert set(names(site.objects(max_nights=1))) == {"once", "pair"}
    assert "Seen on one night only: 2 of 3." in tonight(site).attrs["night"]


@pytest.mark.parametrize(
    ("conditions", "passes_first_alert"),
    [
        ({"classes": ["Ia"]}, False),
        ({"probability_of": "supernova", "max_age_days": 3}, False),
        ({"max_z_estimate": 0.1}, False),
        ({"classes": ["Ia"], "first_alerts": True}, True),
        ({"classes": ["Ia"], "max_nights": 1}, True),
        ({"infants": True}, True),
        ({"infants": True, "first_alerts": False}, False),
        # These passed first alerts when those had no class.
        ({"max_magnitude": 19}, True),
        ({"classes": ["Ia", "unclassified"]}, True),
    ],
)
def test_a_filter_on_the_answer_must_ask_for_first_alerts(site, conditions, passes_first_alert):
    put(site, "once", {2: None, 1: 17})
    put(site, "pair", {2: None, 1.02: 17, 1: 17})
    rule, expected = Filter(topic="t", **conditions), {"pair", *["once"] * passes_first_alert}
    assert {row["object_id"] for row in site.page(rule, None, 9).rows} == expected
    facts = {name: site.look_up(name).facts for name in ("once", "pair")}
    assert {name for name in facts if rule.passes(facts[name], TONIGHT_MJD - 1)} == expected


def test_infants_are_the_young_fast_and_nearby_first_whatever_their_kind(site):
    young = {2: None, 1: 17}
    put(site, "far", young, redshift=0.08)
    put(site, "near", young, redshift=0.01)
    put(site, "older", {5: None, 4: 17}, redshift=0.01)
    put(site, "nearest", young, "kilonova", redshift=0.005)
    put(site, "near, with no limit", {1: 17}, redshift=0.012)
    put(site, "found late", {1: 17}, redshift=0.08)
    put(site, "too old", {9: None, 8: 17}, redshift=0.005)
    put(site, "seen before", young, first_seen_mjd=TONIGHT_MJD - 3, n_times_seen=5)
    put(site, "flare", young, "star", redshift=0.005)
    found = site.objects(infants=True)
    assert names(found) == ["nearest", "near", "older", "far", "near, with no limit"]
    assert 1 < found.max_days_since_explosion[0] < 1.5
    assert names(tonight(site, infants=True))[0] == "nearest"
    assert len(site.objects(infants=False)) == 9
    table = fluxbroker("query", "--infants", "--limit", "1", settings=site.settings).stdout
    assert "nearest" in table and "max_days_since_explosion" in table and "nights" in table


def test_a_rising_object_is_a_target_although_its_kind_would_fade(site):
    put(site, "rising", {4: None, 3: 18, 2: 17}, "kilonova")
    put(site, "fading", {3: 16, 2: 17}, "kilonova", redshift=0.01)
    found = tonight(site, limit=17.5)
    assert (names(found), found.magnitude[0], found.magnitude_basis[0]) == (
        ["rising"],
        17,
        "latest",
    )
    assert found.priority[0] > 0.3 and "1 too faint" in found.attrs["night"]


def test_earlier_nights_single_detections_do_not_pile_up_in_the_targets(site):
    put(site, "new", {6: 17})
    put(site, "gone", {8.02: 17, 8: 17})
    put(site, "came back", {12: 17, 8: 17})
    assert set(names(tonight(site))) == {"new", "came back"}
    assert "1 seen on one night only, over a week ago" in tonight(site).attrs["night"]
    site.mark("gone", "good")
    assert "gone" in names(tonight(site))


def test_a_bad_visit_is_one_fault_whatever_the_model_says(site, data):
    messages = json.loads((data / "streams/lasair_lsst_kafka.json").read_bytes())
    alerts = [Decoder(Schemas()).decode(json.dumps(message).encode())[0] for message in messages]
    store(site.pipeline, [alert for alert in alerts if not alert.skipped])
    crowds = site.objects().set_index("object_id").crowd
    bad = [name for name in crowds.index if name.startswith("1697602")]
    assert crowds.dropna().to_dict() == dict.fromkeys(bad, 2) and len(bad) == 4
    assert site.look_up(bad[0]).facts["crowd"] == 2

    def targets():
        return broker.tonight(site, "paranal", "2026-01-15", limiting_magnitude=25, max_airmass=3)

    assert names(targets()) == ["169549125748523028"]
    assert "4 in a crowd" in targets().attrs["night"]
    site.mark(bad[0], "good")
    assert bad[0] in names(targets())


def test_score_needs_no_spectra_to_say_what_became_of_the_first_nights_answers(site):
    def comes_back(name, first, later, **place):
        put(site, name, {30: 19}, first, **place)
        put(site, name, {30: 19, 20: 18}, later, **place)

    comes_back("still", None, None, ra=10.0)
    comes_back("a star after all", None, "star", ra=20.0)
    comes_back("missed", "star", "supernova", ra=30.0)
    put(site, "gone", {30.02: 19, 30: 19}, ra=40.0)
    put(site, "its second id", {30.01: 19}, ra=40.0)
    put(site, "too new to judge", {3: 19, 2: 19, 1: 19})
    printed = " ".join(fluxbroker("score", settings=site.settings).stdout.split())
    assert (
        "of 3 objects called a supernova on their first night, 1 still are, 1 are now something "
        "else, and 1 never came back. Of the other 1, 1 are now called a supernova."
    ) in printed
    assert "0.9-1.0 3 0.90 0.33 0.06-0.79 0.33 0.33" in printed
