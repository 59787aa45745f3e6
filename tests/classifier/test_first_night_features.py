import math

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from broker.classifier import features
from broker.classifier.features.detection import ecliptic_latitude
from broker.classifier.live import LiveRecipe
from broker.classifier.questions import Questions
from broker.context.record import Context
from broker.photometry.bands import BY_NAME
from broker.photometry.curve import LightCurve
from tests.support import curve_of

RECIPE = LiveRecipe(min_detections=1, clean=True, features=features.NAMES)
SECOND = 1 / 86_400


def curve(*visits):
    """Each is a day, a band and a flux. The error is 100 nJy, and a detection is 5σ."""
    days, bands, fluxes = zip(*visits, strict=True)
    wavelengths = [BY_NAME[band].wavelength_aa for band in bands]
    return LightCurve.of(days, wavelengths, fluxes, [100] * len(days), np.abs(fluxes) >= 500)


def read(*visits, **facts):
    row = RECIPE.prepare(Questions.of([(curve(*visits), Context(**facts))])).scalars[0]
    return dict(zip(RECIPE.features, row.tolist(), strict=True))


def test_visits_of_one_night_are_told_apart_though_cleaning_combines_them():
    one = read((0, "lsstr", 1e3))
    pair = read((0, "lsstr", 1e3), (43 * SECOND, "lsstr", 1e3))
    hours = read((0, "lsstr", 1e3), (0.2, "lsstr", 1e3))
    nights = read((0, "lsstr", 1e3), (1, "lsstr", 1e3))
    cases = one, pair, hours, nights
    assert [case["is_first_detection"] for case in cases] == [1, 0, 0, 0]
    assert [case["is_first_night"] for case in cases] == [1, 1, 1, 0]
    assert [case["has_repeats"] for case in cases] == [0, 1, 1, 0]
    assert (np.diff([case["detected_span"] for case in cases]) > 0).all()


def test_earlier_and_later_limits_do_not_end_the_first_night():
    assert read((-3, "lsstr", 0), (0, "lsstr", 1e3), (4, "lsstr", 0))["is_first_night"] == 1


def test_a_change_of_sign_flickers():
    found = read((0, "lsstz", 590), (0.01, "lsstz", -510))
    assert (found["share_negative"], found["sign_changes"]) == pytest.approx((1, math.log(2)))
    assert found["flicker"] > 1 > 0 > read((0, "lsstz", 590), (0.01, "lsstz", 600))["flicker"]


@pytest.mark.parametrize(("days", "flux", "share"), [(0.02, 0, 2), (0.02, 450, 0), (2, 0, 0)])
def test_a_source_has_vanished_only_if_a_visit_of_its_night_should_have_seen_it(days, flux, share):
    assert read((0, "lsstr", 700), (days, "lsstr", flux))["share_vanished"] == share


def test_the_last_limit_is_the_one_before_the_first_detection():
    found = read((-9, "ztfr", 0), (-0.3, "ztfg", 0), (0, "ztfr", 5e3), (1, "ztfr", 0))
    assert (found["limit_days"], found["jump"]) == pytest.approx((-1, math.log(10)))
    assert (found["has_limit"], found["limit_is_in_band"]) == (1, 0)
    assert read((0, "ztfr", 5e3), (1, "ztfr", 0))["has_limit"] == 0


def test_each_bands_flux_is_held_against_its_own_template():
    visits = (0, "lsstg", 1e3), (1, "lsstz", 1e4)
    found = read(*visits, template_g_njy=1e4, template_z_njy=1e4, template_y_njy=1e9)
    assert (found["least_template_ratio"], found["most_template_ratio"]) == pytest.approx((0, 1))
    assert (found["has_template_colour"], found["template_colour"]) == (1, 0)


def test_a_lone_template_flux_is_that_of_the_latest_detections_band():
    visits = (0, "lsstg", 1e3), (1, "lsstz", 1e4)
    lone, named = (read(*visits, **{fact: 1e6}) for fact in ("template_flux_njy", "template_z_njy"))
    assert lone["most_template_ratio"] == named["most_template_ratio"] == pytest.approx(2)


def test_the_nearest_sources_light_counts_only_with_its_distance():
    light = {"nearest_g_mag": 19.5, "nearest_r_mag": 18.0}
    found = read((0, "ztfr", 1e5), nearest_arcsec=2.0, **light)
    assert (found["nearest_brightness"], found["nearest_g_r"]) == pytest.approx((1, 2))
    assert (found["has_nearest_g_r"], found["has_nearest_r_i"]) == (1, 0)
    assert read((0, "ztfr", 1e5), **light) == read((0, "ztfr", 1e5))


def test_the_ecliptic_latitude_is_astropys():
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, 50), rng.uniform(-90, 90, 50)
    expected = SkyCoord(ra, dec, unit="deg").barycentricmeanecliptic.lat.degree
    np.testing.assert_allclose(ecliptic_latitude(ra, dec), expected, atol=1e-3)


def test_every_feature_is_finite_and_owes_nothing_to_the_rest_of_the_batch():
    questions = [
        (curve((-2, "ztfg", 0), (0, "uvot::uvw2", 2e3), (1, "ztfg", 3e3)), Context(real_bogus=1.0)),
        (curve((0, "lsstr", 1e3)), Context(template_r_njy=-5.0, motion_arcsec=0.0)),
        (curve_of(), Context(ra=10.0, dec=4.0, nearest_arcsec=0.0, nearest_i_mag=39.0)),
        (curve((0, "lssti", -1e3)), Context(template_flux_njy=0.0, real_bogus=0.0)),
    ]
    together = RECIPE.prepare(Questions.of(questions)).scalars
    alone = [RECIPE.prepare(Questions.of([one])).scalars[0] for one in questions]
    np.testing.assert_array_equal(together, alone)
    assert np.abs(together).max() < 10
    assert together[:, RECIPE.features.index("has_ultraviolet")].tolist() == [1, 0, 0, 0]
