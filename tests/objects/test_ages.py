from functools import reduce
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.context.record import Context
from broker.objects import corrections
from broker.objects.ages import start_of
from broker.objects.clock import CONFIRMING_DAYS, Clock, Tick
from broker.objects.filters import Filter
from broker.objects.selection import Selection
from broker.photometry.curve import LightCurve
from broker.photometry.onset import Onset
from broker.photometry.summary import Summary
from broker.service.revise import revise
from broker.store import outbox
from broker.stream.consume import consume_files
from tests.support import alerts_of, curve_of, store

G, R = 4741.64, 6173.23


def curve(*rows):
    return LightCurve.of(*zip(*rows, strict=True))


def passed(pipeline):
    """The objects on the filter's topic, since the last call."""
    sent = []
    outbox.publish(pipeline.database, lambda batch: sent.extend(batch) or [None] * len(batch))
    return [message.key for message in sent if message.topic == "young"]


def test_another_survey_or_a_follow_up_point_ages_nothing(pipeline, client):
    store(pipeline, alerts_of(curve_of(4), "a", survey="ztf"))
    (age,) = client.objects().age_days
    store(pipeline, alerts_of(curve_of(2, start=60_193), "b"))
    later = curve((60_150.0, R, 900.0, 100.0, 1))
    revise(pipeline, [("ztf", "a")], "user", lambda tracked: corrections.add_points(tracked, later))
    assert client.objects(survey="ztf", max_age_days=15).age_days.tolist() == [age]
    assert client.objects(max_age_days=5).object_id.tolist() == ["b"]
    then = client.objects(as_of=60_020)
    assert (then.object_id.tolist(), round(then.age_days[0])) == (["a"], 20)


def test_a_filter_counts_ages_as_a_list_does(pipeline, client):
    pipeline.settings.filters = {"young": Filter(topic="young", max_age_days=10)}
    store(pipeline, alerts_of(curve_of(2, start=60_100), "new", sent_ms=1_000)[-1:])
    store(pipeline, alerts_of(curve_of(2), "late", sent_ms=2_000)[-1:])
    store(pipeline, alerts_of(curve_of(2), "own-clock", survey="ztf", sent_ms=3_000)[-1:])
    assert passed(pipeline) == ["rubin:new", "ztf:own-clock"]
    assert client.objects(max_age_days=10).object_id.tolist() == ["new", "own-clock"]
    revise(pipeline, [("rubin", "late"), ("ztf", "own-clock")], "reclassify")
    assert passed(pipeline) == ["ztf:own-clock"]


def test_an_alert_that_was_only_read_late_is_judged_at_its_own_time(pipeline):
    pipeline.settings.filters = {"young": Filter(topic="young", max_age_days=10)}
    store(pipeline, alerts_of(curve_of(1, start=60_100), "new", sent_ms=2_000))
    store(pipeline, alerts_of(curve_of(1), "overtaken", sent_ms=1_000))
    assert passed(pipeline) == ["rubin:new", "rubin:overtaken"]


@pytest.mark.parametrize("place", [0, 3, 8])
def test_one_wrong_date_ages_no_other_object(pipeline, client, place):
    pipeline.settings.filters = {"young": Filter(topic="young", max_age_days=30)}
    alerts = alerts_of(right := curve_of(9), "right", survey="ztf")
    alerts[place:place] = alerts_of(curve_of(1, start=61_000), "wrong", survey="ztf")
    for alert in alerts:
        store(pipeline, [alert])
    ages = client.objects(max_age_days=30).set_index("object_id").age_days.to_dict()
    assert ages == pytest.approx({"right": right.mjd[-1] - right.mjd[0], "wrong": 0.0})
    assert passed(pipeline)[-1] == "ztf:right"


def test_the_first_alert_after_a_gap_counts_to_its_own_time_until_a_second_confirms_it(
    pipeline, client
):
    def ages(**conditions):
        table = client.objects(sort="youngest", **conditions)
        return list(zip(table.object_id, table.age_days.round(), strict=True))

    store(pipeline, alerts_of(curve_of(3), "old"))
    store(pipeline, alerts_of(curve_of(5, start=60_100), "new")[-1:])
    assert (ages(), ages(max_age_days=7)) == ([("old", 5), ("new", 10)], [("old", 5)])
    assert round(client.look_up("new").facts["age_days"]) == 10
    store(pipeline, alerts_of(curve_of(1, start=60_111), "next"))
    assert ages() == [("next", 0), ("new", 11), ("old", 111)]


@given(st.lists(st.integers(60_000, 60_200), min_size=1, max_size=12))
def test_a_clock_shows_the_newest_date_that_another_confirms_in_whichever_order(days):
    clock = reduce(Clock.after, [Tick(True, float(day), 0) for day in days], Clock())
    pairs = pairwise(sorted(days))
    assert clock.mjd == max([b for a, b in pairs if b - a <= CONFIRMING_DAYS] or days)


def test_one_bad_first_sighting_goes_when_a_good_one_comes(pipeline, client):
    curve = curve_of(4)
    store(pipeline, alerts_of(curve, survey="ztf", first_seen_mjd=58_300.0)[:2])
    store(pipeline, alerts_of(curve, survey="ztf", first_seen_mjd=curve.mjd[0])[2:])
    assert client.objects().age_days.tolist() == pytest.approx([curve.mjd[-1] - curve.mjd[0]])


def test_the_youngest_go_by_age_across_surveys_and_pages_hold_while_alerts_arrive(pipeline, client):
    for i, survey in enumerate(["ztf", "rubin"] * 3):
        last = 60_100 if survey == "ztf" else 60_400
        curve = curve_of(2 + i, start=last - 2.5 * (1 + i))
        store(pipeline, alerts_of(curve, str(i), survey=survey))
    first = client.page(Selection(), "youngest", 3)
    for survey, start in (("ztf", 60_104), ("rubin", 60_404)):
        store(pipeline, alerts_of(curve_of(1, start=start), f"new in {survey}", survey=survey))
    second = client.page(Selection(), "youngest", 9, first.next)
    assert [row["object_id"] for row in first.rows + second.rows] == list("012345")


def test_a_simulation_in_the_future_does_not_age_a_live_survey(pipeline, client):
    store(pipeline, alerts_of(curve_of(2), "real") + alerts_of(curve_of(2, start=66_000), "future"))
    assert client.objects(max_age_days=5).object_id.tolist() == ["future", "real"]


def test_rising_lapses_a_week_after_the_last_detection(pipeline, client):
    store(pipeline, alerts_of(curve_of(5, bands=[R])))
    for conditions in ({"trend": "rising"}, {"min_rise_rate": 0.01}, {"sort": "rising"}):
        assert len(client.objects(as_of=60_015, **conditions)) == 1
        assert len(client.objects(as_of=60_020, **conditions)) == 0
    assert client.objects(as_of=60_020).trend.isna().all()


def test_a_real_packet_knows_more_than_its_thirty_days(pipeline, client, data):
    consume_files(pipeline.settings, [data / "alerts/ztf/finkclient_31_alerts.avro"])
    facts = client.look_up("ZTF25ackyyzk").facts
    assert round(facts["last_mjd"] - facts["first_mjd"]) == 8
    assert (round(facts["age_days"]), facts["age_is_lower_limit"]) == (83, True)
    assert "ZTF25ackyyzk" not in client.objects(max_age_days=15).object_id.tolist()


@pytest.mark.parametrize(
    ("days_before", "times_seen", "quiet_mjd", "expected"),
    [
        (0.0, 5, 59_998.0, (60_000, 59_998)),
        (1.0, 6, 59_998.0, (59_999, 59_998)),
        (5.0, 6, None, (59_995, None)),
        (5.0, 6, 59_998.0, (60_000, 59_998)),  # one blip, and nothing there since
        (75.0, 6, 59_998.0, (60_000, 59_998)),
        (75.0, 9, 59_998.0, (59_925, None)),
        (700.0, 9, 59_998.0, (60_000, 59_998)),  # a few blips, years before
        (700.0, 300, 59_998.0, (59_300, None)),
        (700.0, 6, None, (60_000, None)),
        (700.0, 9, None, (59_300, None)),
        (700.0, None, 59_998.0, (59_300, None)),
    ],
)
def test_a_packets_first_sighting_counts_unless_it_is_a_stray(
    days_before, times_seen, quiet_mjd, expected
):
    onset = Onset(n_detections=5, first_light_mjd=60_000.0, non_detection_mjd=quiet_mjd)
    context = Context(first_seen_mjd=60_000 - days_before, n_times_seen=times_seen)
    assert start_of(onset, context) == expected


@pytest.mark.parametrize(
    ("forced", "expected"),
    [
        ({1: 0, 5: 1_000}, (5, 1)),
        ({1: 0, 5: 400}, (10, 1)),
        ({1: -1_000, 5: 0, 7: 1_000}, (7, 5)),
        ({1: 1_000, 5: 0}, (10, 5)),  # one bad image
        ({1: 1_000, 3: -1_000, 5: 0}, (1, None)),
    ],
)
def test_forced_light_before_the_first_detection_is_the_start(forced, expected):
    points = [(day, R, flux, 100.0, 0) for day, flux in forced.items()]
    assert start_of(Onset.of(curve(*points, (10, R, 1e3, 100.0, 1))), Context()) == expected


@pytest.mark.parametrize("last_ztf_mjd", [60_045, 60_012])
def test_a_linked_object_has_one_age_in_every_list(pipeline, client, last_ztf_mjd):
    """ZTF's clock is ahead of Rubin's, and in the second case its own alert is ahead of that."""
    store(pipeline, alerts_of(curve_of(4), "1"))
    store(pipeline, alerts_of(curve_of(2, start=last_ztf_mjd), "other", survey="ztf"))
    store(pipeline, alerts_of(curve_of(1, start=60_040), "Z", survey="ztf", ra=10.0))
    store(pipeline, alerts_of(curve_of(2), "alone"))
    age = pytest.approx(max(last_ztf_mjd + 2.5, 60_040) - 60_000, abs=0.3)
    for survey, name in ((None, "Z"), ("ztf", "Z"), ("rubin", "1")):
        listed = client.objects(survey=survey, sort="youngest").set_index("object_id").age_days
        assert listed[name] == client.look_up(name).facts["age_days"] == age
        assert listed.is_monotonic_increasing
        for days in (30, 50):
            young = client.objects(survey=survey, max_age_days=days).object_id
            assert set(young) == set(listed.index[listed <= days])


def test_the_non_detection_sort_follows_its_column_across_surveys(pipeline, client):
    for i, survey in enumerate(["ztf", "rubin"] * 3):
        start = 60_100 if survey == "ztf" else 60_400
        points = curve_of(2, start=start).merged(curve((start - 1 - i, R, 0.0, 10.0, 0)))
        store(pipeline, alerts_of(points, str(i), survey=survey))
    first = client.page(Selection(), "non-detection", 3)
    rows = first.rows + client.page(Selection(), "non-detection", 9, first.next).rows
    assert [row["object_id"] for row in rows] == list("012345")


def test_the_facts_of_a_young_light_curve():
    deep, too_shallow = (7.0, R, 0.0, 100.0, 0), (9.0, R, 0.0, 2_000.0, 0)
    seen = (10.0, R, 1e3, 100.0, 1), (11.0, G, 1e4 / 10**0.2, 100.0, 1), (12.0, R, 1e4, 100.0, 1)
    found = Summary.of(curve(deep, too_shallow, *seen))
    assert (found.non_detection_mjd, found.trend) == (7.0, "rising")
    assert 0.5 < found.rise_rate < 1.25 and found.colour == pytest.approx(0.5)


def test_a_negative_detection_is_not_rising():
    found = Summary.of(curve((1.0, G, -5e3, 100.0, 1), (3.0, G, -2e3, 100.0, 1)))
    assert (found.band, found.magnitude, found.trend, found.rise_rate) == (
        "lsstg",
        None,
        None,
        None,
    )


def test_a_negative_detection_that_cleaning_leaves_out_still_gives_the_band():
    steady = curve_of(12, bands=[R])
    found = Summary.of(steady.merged(curve((steady.mjd[-1] + 1, G, -9e4, 100.0, 1))))
    assert (found.band, found.magnitude) == ("lsstg", None)
