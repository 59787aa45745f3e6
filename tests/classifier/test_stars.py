"""Nearby stars that no catalogue of variables has."""

import fastavro
import numpy as np
import pandas as pd
import pytest

import broker
from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.classifier.vetoes import veto_of
from broker.context.record import Context
from broker.photometry.curve import LightCurve
from tests.support import curve_of

FINKS_ALERTS = "alerts/ztf/finkclient_31_alerts.avro"
ZTF_AA = np.array([4813.9, 6421.8])
MOVING_STAR = "ZTF26aaebysu"


def bright(fading_per_day, magnitude=12.5):
    """A month in g and r, each with its own rate of fading."""
    days, bands = np.tile(np.arange(0.0, 30, 2), 2), np.repeat([0, 1], 15)
    flux = 10 ** (-0.4 * (magnitude + np.array(fading_per_day)[bands] * days - 31.4))
    return LightCurve.of(6e4 + days, ZTF_AA[bands], flux, flux / 50, np.ones(30, bool))


def test_a_real_star_that_has_moved_is_no_supernova_and_no_real_one_is_lost(data, classifier):
    alerts = Decoder(Schemas()).decode((data / FINKS_ALERTS).read_bytes())
    answers = {a.object_id: classifier.classify(a.curve, a.context) for a in alerts}
    star = answers[MOVING_STAR]
    assert (star.top_class, star.other_kind) == ("other", "star") and "has moved" in star.reason
    typed = [alert.object_id for alert in alerts if alert.context.tns_type]
    assert [answers[name].reason for name in typed] == [None] * 5


def test_it_is_none_in_a_table_either(data):
    with (data / FINKS_ALERTS).open("rb") as file:
        (packet,) = (r for r in fastavro.reader(file) if r["objectId"] == MOVING_STAR)
    points = pd.DataFrame([packet["candidate"], *packet["prv_candidates"]])
    found = broker.classify(points.assign(objectId=MOVING_STAR))
    assert found["top_class"].tolist() == ["other"]


@pytest.mark.parametrize(
    ("curve", "nearest_arcsec", "is_vetoed"),
    [
        (bright((0, 0)), 20.0, True),
        (bright((0.012, 0)), 20.0, False),  # a type II's plateau
        (bright((0, 0)), 4.0, False),
        (bright((0, 0)), None, False),
        (bright((0, 0), magnitude=16), 20.0, False),
        (bright((0, 0)).until(60_008), 20.0, False),  # a supernova's peak is as flat
    ],
)
def test_a_moved_star_is_bright_and_steady_and_alone(curve, nearest_arcsec, is_vetoed):
    assert bool(veto_of(Context(nearest_arcsec=nearest_arcsec), curve)) == is_vetoed


@pytest.mark.parametrize(("parallax", "is_vetoed"), [(0.9, True), (0.5, False), (-0.9, False)])
def test_only_a_sure_parallax_shows_a_star(parallax, is_vetoed):
    context = Context(parallax_mas=parallax, parallax_err_mas=0.1)
    assert bool(veto_of(context, curve_of())) == is_vetoed
