from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.curves import Curves
from broker.photometry.extinction import dereddened, transmission
from broker.photometry.summary import Summary, peak_magnitudes
from tests.support import curve_of

R = LSST_AA[2]


def points(days, fluxes, band=R, err=100.0, **more):
    flux, ones = np.array(fluxes, float), np.ones(len(days))
    return LightCurve.of(
        60_000 + np.array(days), band * ones, flux, err * ones, abs(flux) > 5 * err, **more
    )


def test_a_sound_supernova_is_left_as_it_is():
    assert clean(curve_of()).curve == curve_of()


def test_a_nights_visits_become_one_point_that_a_wild_one_cannot_move():
    fluxes = np.random.default_rng(0).normal(5_000, 100, 200)
    fluxes[[7, 90]] = -140_000, 30_000
    night = clean(points(np.linspace(0, 0.3, 200), fluxes)).curve
    assert night.flux_njy.tolist() == [pytest.approx(5_000, abs=25)]
    assert night.flux_err_njy.tolist() == [pytest.approx(30, rel=0.15)]


@pytest.mark.parametrize("band", LSST_AA)
@pytest.mark.parametrize("times_peak", [-10, -1, 5, 30])
@pytest.mark.parametrize("day", [6.1, 16.3, 41.2])
def test_a_lone_wild_point_is_left_out_in_any_band(band, times_peak, day):
    curve = curve_of(48, bands=LSST_AA)
    wild = points([day], [times_peak * curve.flux_njy.max()], band)
    cleaned = clean(curve.merged(wild))
    assert (cleaned.curve, cleaned.wild) == (curve, wild)


def test_a_forced_flux_of_nothing_at_the_peak_is_left_out():
    curve = curve_of(bands=[R])
    assert clean(curve.merged(points([16.3, 18.7], [35.0, -60.0]))).curve == curve


@pytest.mark.parametrize("n_points", [5, 6, 7, 8])
def test_a_fast_rise_survives_from_its_first_bright_point_on(n_points):
    rise = points(range(8), [20, -40, 600, 700, 50_000, 52_000, 50_000, 47_000])[:n_points]
    assert clean(rise).curve == rise
    assert peak_magnitudes(Curves.of([rise])) == pytest.approx([19.65], abs=0.05)


@pytest.mark.parametrize("days", [1, 2])
def test_a_first_point_that_fades_as_a_kilonova_does_is_its_peak(days):
    fall = points([0, 1, 1 + days, 1 + 2 * days], [20, *(2e5 / 2.5 ** (days * np.arange(3)))])
    assert clean(fall).curve == fall
    assert Summary.of(fall).trend == "fading"


@pytest.mark.parametrize(("days", "later"), [(0.1, 2e4), (1, 2e3), (1, 30), (8, 2e4)])
def test_a_first_point_that_nothing_could_fade_from_is_left_out(days, later):
    rest = points(1 + days + np.array([0, 1, 2, 12, 13]), [later] * 3 + [2e4] * 2)
    wild = points([1], [2e5], LSST_AA[1])
    assert clean(rest.merged(wild)).wild == wild


def test_a_spike_on_an_old_decline_is_no_news_even_as_the_newest_point():
    curve = curve_of(bands=[R])
    spiked = curve.merged(points([59.0], [curve.flux_njy.max() * 2]))
    assert clean(spiked).curve == curve
    assert (Summary.of(spiked).trend, Summary.of(spiked).magnitude) == (
        "fading",
        Summary.of(curve).magnitude,
    )


def test_an_erratic_star_is_not_smoothed():
    star = points(np.arange(40) * 2.0, np.resize([9e4, 2e3, 3e3], 40))
    assert len(clean(star).wild) == 0


def test_limits_amid_detections_go_and_one_just_after_cannot_deny_the_source():
    curve = curve_of(12, bands=ZTF_AA[:2])
    limits = points([-20.0, 13.3, 16.3, 29.0], [0, 0, 0, 0], ZTF_AA[0])
    cleaned = clean(curve.merged(limits)).curve
    before, after = (cleaned[cleaned.flux_njy == 0][i : i + 1] for i in (0, 1))
    assert (len(cleaned), before, after.mjd[0]) == (14, limits[:1], 60_029)
    assert after.flux_err_njy[0] > 0.7 * curve.flux_njy[-1]


def test_each_band_is_raised_by_the_light_in_its_own_template():
    bands = LSST_AA[1:3]
    before = [points([-60, -50, -40, -30], [10, -10, 20, -20], band) for band in bands]
    curve = curve_of(bands=bands).merged(before[0]).merged(before[1])
    lowered = curve.flux_njy - np.where(curve.wavelength_aa == R, 7_000, 4_000)
    cleaned = clean(replace(curve, flux_njy=lowered))
    np.testing.assert_allclose(cleaned.curve.flux_njy, curve.flux_njy, atol=1e-6)
    assert cleaned.lift_njy == pytest.approx(7_000)


def test_a_source_that_only_dims_is_not_raised():
    assert clean(replace(curve_of(), flux_njy=-curve_of().flux_njy)).lift_njy == 0


def test_flagged_points_are_not_fitted():
    flagged = points([3.3, 4.4, 5.1], [9e3] * 3, flagged=[True] * 3)
    assert clean(curve_of().merged(flagged)).curve == curve_of()


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0.0, 0.01, 0.02, 0.3, 1.0, 2.0, 3.0, 20.0, 50.0, 400.0]),
            st.sampled_from(LSST_AA[1:4]),
            st.sampled_from([0.0, -9e13, -1e3, 1e-20, 1e3, 2e4, 9e13]),
            st.sampled_from([1e-29, 1.0, 100.0, 9e13]),
            st.booleans(),
        ),
        min_size=1,
        max_size=25,
    )
)
def test_any_curve_keeps_a_point_and_stays_finite_and_in_order(rows):
    cleaned = clean(LightCurve.of(*zip(*rows, strict=True))).curve
    assert len(cleaned) and np.isfinite(cleaned.columns).all()
    assert (np.diff(cleaned.mjd) >= 0).all() and (cleaned.flux_err_njy > 0).all()


def test_extinction_in_lssts_bands_is_that_of_schlafly_and_finkbeiner():
    """Their Table 6 is per unit of SFD's E(B−V), which is 1 / 0.86 of the true one."""
    theirs = np.array([4.145, 3.237, 2.273, 1.684, 1.323, 1.088]) / 0.86
    ours = -2.5 * np.log10(transmission(np.array(LSST_AA), 1.0))
    np.testing.assert_allclose(ours, theirs, rtol=0.04)
    gain = dereddened(curve_of(bands=[5_470.0]), 0.2).flux_njy / curve_of().flux_njy
    np.testing.assert_allclose(gain, 10 ** (0.4 * 0.2 * 3.055))
