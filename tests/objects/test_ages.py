import pytest

from broker.context.record import Context
from broker.objects import corrections
from broker.objects.ages import start_of
from broker.objects.filters import Filter
from broker.photometry.curve import LightCurve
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
    outbox.publish(pipeline.database, lambda batch, _: sent.extend(batch) or [None] * len(batch))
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
        (75.0, 6, 59_998.0, (59_925, None)),
        (700.0, 6, 59_998.0, (60_000, 59_998)),  # one blip, years before
        (700.0, 300, 59_998.0, (59_300, None)),
        (700.0, 6, None, (59_300, None)),
    ],
)
def test_a_packets_first_sighting_counts_unless_it_is_a_stray(
    days_before, times_seen, quiet_mjd, expected
):
    summary = Summary(n_detections=5, first_mjd=60_000.0, non_detection_mjd=quiet_mjd)
    context = Context(first_seen_mjd=60_000 - days_before, n_times_seen=times_seen)
    assert start_of(summary, context) == expected


def test_the_facts_of_a_young_light_curve():
    deep, too_shallow = (7.0, R, 0.0, 100.0, 0), (9.0, R, 0.0, 2_000.0, 0)
    seen = (10.0, R, 1e3, 100.0, 1), (11.0, G, 1e4 / 10**0.2, 100.0, 1), (12.0, R, 1e4, 100.0, 1)
    found = Summary.of(curve(deep, too_shallow, *seen))
    assert (found.non_detection_mjd, found.trend) == (7.0, "rising")
    assert (found.rise_rate, found.colour) == pytest.approx((2.5 / 2, 0.5))


def test_a_negative_detection_is_not_rising():
    found = Summary.of(curve((1.0, G, -5e3, 100.0, 1), (3.0, G, -2e3, 100.0, 1)))
    assert (found.band, found.magnitude, found.trend, found.rise_rate) == (
        "lsstg",
        None,
        None,
        None,
    )
