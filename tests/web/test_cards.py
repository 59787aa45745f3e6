"""What a scanning card draws and says."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.classifier.forecast import DAYS, Forecast
from broker.objects.scanning import rankings
from broker.objects.selection import Selection
from broker.observing.sites import find_site
from broker.observing.targets import night_of, one_target
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of
from broker.plots.marks import Points
from broker.plots.sheets import sheet
from broker.web import sketch
from broker.web.reasons import reasons
from tests.support import alerts_of, curve_of, store
from tests.web.visiting import PASSWORD, log_in, visiting


def places(path):
    return np.array(re.findall(r"[ML]([\d.]+) ([\d.]+)", path), float)


def test_points_and_forecast_lie_where_the_axes_say():
    curve = curve_of(3, start=59_000).merged(curve_of(8, bands=[6223.24]))
    last = float(curve.mjd[-1])
    forecast = Forecast("lsstr", last, (21.0,) * len(DAYS), (0.1,) * len(DAYS), last, 1, 20, 0.1)
    drawn = sketch.sketch_of(curve, Points.of(curve, None), forecast, last + 2)
    heights, magnitudes = np.array(drawn.magnitudes, float).T
    magnitude_at = np.poly1d(np.polyfit(heights, magnitudes, 1))
    (points,) = (places(one.path) for one in drawn.shapes if one.kind == "detection")
    ahead = places(drawn.ahead.line)
    assert (np.diff(heights) > 0).all() and (np.diff(magnitudes) > 0).all()  # brighter is higher
    expected = [magnitude_of(flux) for flux in curve.flux_njy[3:]]
    assert magnitude_at(points[:, 1]) == pytest.approx(expected, abs=0.01)
    assert magnitude_at(ahead[:, 1]) == pytest.approx(21.0, abs=0.01)
    assert points[-1, 0] == ahead[0, 0] and drawn.now_x == ahead[DAYS.index(2), 0]
    assert drawn.n_earlier == 3


POINT = st.tuples(
    st.floats(60_000, 60_400),
    st.sampled_from([4826.85, 6223.24, 7545.98]),
    st.sampled_from([0.0]) | st.floats(-1e7, 1e7),
    st.floats(1, 1e5),
    st.booleans(),
)


@given(st.lists(POINT, min_size=1, max_size=12))
def test_any_light_curve_stays_inside_its_frame(points):
    curve = LightCurve.of(*zip(*points, strict=True))
    drawn = sketch.sketch_of(curve, Points.of(curve, None), None, None)
    assert (drawn is None) == (not curve.detected.any())
    for shapes in drawn.shapes if drawn else ():
        x, y = places(shapes.path).T
        assert "nan" not in shapes.path and len(x)
        assert sketch.LEFT <= x.min() <= x.max() <= sketch.RIGHT
        assert sketch.TOP <= y.min() <= y.max() <= sketch.BOTTOM


def test_a_card_gives_each_condition_with_the_objects_own_value(pipeline, client):
    store(pipeline, alerts_of(curve_of(5), real_bogus=0.875)[-1:])
    facts = client.look_up("1").facts | {"supernova_probability": 0.75}
    asked = Selection.of(
        probability_of="supernova",
        min_probability=0.5,
        max_age_days=30,
        since="2023-03-01",
        min_real_bogus=0.8,
        known_kind="none",
        position="10 -20",
    )
    assert set(reasons(asked, rankings(asked)[0], facts)) == {
        ("Probability of supernova at least 0.5", "0.75"),
        ("Age at most 30 d", f"{facts['age_days']:.1f} d"),
        ("Last seen since 2023-03-01", "2023-03-07"),
        ("Real-bogus at least 0.8", "0.875"),
        ("Known as", "none"),
        ("Within 2″ of the position", "0.0″"),
        ("Ranked by probability of supernova", "0.75"),
    }


def test_a_redshift_that_was_set_aside_is_named_wherever_a_redshift_is(pipeline, client):
    store(pipeline, alerts_of(curve_of(12), redshift=4.0, redshift_source="Sherlock")[-1:])
    client.accounts.add("vera", PASSWORD)
    with visiting(client) as http:
        dealt = log_in(http).post("/api/scan/deal", json={"keep": [], "more": 1})
        shown = [*dealt.json()["cards"], http.get("/objects").text, http.get("/objects/1").text]
    night = night_of(find_site("paranal", {}), "2023-03-25")
    figure = sheet(night, "paranal", one_target(client, night, "1"), client.look_up("1"))
    shown.append(" ".join(text.get_text() for text in figure.axes[0].texts))
    assert len(shown) == 4
    for text in shown:
        assert "4 from Sherlock, which would mean" in text and "set aside" in text.lower()
