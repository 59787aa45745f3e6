import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary
from broker.tables.grouping import CurveReader

EXPLOSION_MJD, NOISE_NJY = 60_000.0, 100.0
G_AA = wavelength_of("ztfg")


def alerts_from(mjd, flux_njy, wavelength_aa=G_AA):
    """As ZTF gives them: a limit wherever the flux is below 5σ."""
    mjd, flux_njy = np.array(mjd, float), np.array(flux_njy, float)
    seen = flux_njy >= 5 * NOISE_NJY
    wavelengths, errors = np.full(len(mjd), wavelength_aa), np.full(len(mjd), NOISE_NJY)
    return LightCurve.of(mjd, wavelengths, np.where(seen, flux_njy, 0), errors, seen)


@given(st.floats(0.5, 2), st.floats(30, 3e4), st.floats(1, 5), st.floats(0, 5))
def test_the_window_holds_the_explosion_of_any_rise_up_to_a_fireballs(power, njy, cadence, phase):
    days = np.arange(-12, 12, cadence) + phase
    curve = alerts_from(EXPLOSION_MJD + days, njy * np.maximum(days, 0) ** power)
    assert (Summary.of(curve).exploded_after_mjd or 0) <= EXPLOSION_MJD


def test_a_deep_limit_dates_one_detection_and_a_shallow_one_does_not():
    deep, shallow = (Summary.of(alerts_from([6e4, 6e4 + 2], [0, njy])) for njy in (13_000, 650))
    assert 6e4 - 1 < deep.exploded_after_mjd < 6e4 - 0.5  # when a fireball would just be missed
    assert shallow.non_detection_mjd == 6e4 and shallow.exploded_after_mjd is None


def test_a_rise_needs_no_limit_and_what_fades_has_no_window():
    days = np.array([2.0, 5.0])
    rising = Summary.of(alerts_from(EXPLOSION_MJD + days, 5_000 * days**2))
    assert rising.exploded_after_mjd == pytest.approx(EXPLOSION_MJD, abs=0.2)
    assert Summary.of(alerts_from(EXPLOSION_MJD + days, [9e3, 7e3])).exploded_after_mjd is None


def test_nights_are_counted_and_not_visits():
    mjd = 6e4 + np.array([0.7, 0.71, 1.1, 1.75, 2.05, 90.8, 95.0])
    assert Summary.of(alerts_from(mjd, [2e3] * 6 + [0])).n_nights == 3


def peak_mjd_of(curve):
    """From a parabola through the g band's detections, if they cover the peak."""
    seen = curve.detected & (curve.wavelength_aa == G_AA) & (curve.flux_njy > 0)
    if not seen.any():
        return None
    mjd, log_flux = curve.mjd[seen], np.log(curve.flux_njy[seen])
    days = mjd - (brightest_mjd := mjd[log_flux.argmax()])
    near = abs(days) < 11
    if near.sum() < 5 or days[near][0] > -3 or days[near][-1] < 3:
        return None
    curvature, slope, _ = np.polyfit(days[near], log_flux[near], 2)
    offset = -slope / (2 * curvature)
    return brightest_mjd + offset if curvature < 0 and abs(offset) < 5 else None


@pytest.mark.slow
def test_real_type_ia_explode_within_their_windows(data):
    """Each is taken to explode 18.5 days before its peak, in its own frame."""
    known = pd.read_csv(data / "surveys/ztf_metadata.csv").query("label == 'Ia' and redshift > 0")
    redshifts, rows = dict(zip(known.object_id, known.redshift, strict=True)), []
    for name, curve in CurveReader([data / "surveys/ztf_lightcurves.csv.xz"]):
        if name in redshifts and (peak_mjd := peak_mjd_of(curve)):
            exploded_mjd = peak_mjd - 18.5 * (1 + redshifts[name])
            if -5 < (first_mjd := Summary.of(curve).first_light_mjd) - exploded_mjd < 25:
                for days in (0.5, 5):
                    early = vars(Summary.of(curve.until(first_mjd + days)))
                    rows.append(early | {"days": days, "exploded_mjd": exploded_mjd})
    for days, found in pd.DataFrame(rows).groupby("days"):
        dated = found.dropna(subset="exploded_after_mjd")
        coverage = (dated.exploded_mjd > dated.exploded_after_mjd).mean()
        limited = found.dropna(subset="non_detection_mjd")
        by_limit = (limited.exploded_mjd > limited.non_detection_mjd).mean()
        width = (dated.first_light_mjd - dated.exploded_after_mjd).median()
        print(f"day {days}: {len(dated)} of {len(found)}, {coverage=:.3f} {width=:.1f} {by_limit=}")
        assert len(dated) > 500 and coverage > 0.88 and by_limit < 0.3
