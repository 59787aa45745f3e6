import numpy as np
import pytest

from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.photometry.bands import ZTF_AA
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary
from broker.training.data.datasets import Datasets
from broker.training.score import trends

NIGHTS = np.arange(-14.0, 1)


def measured(gain_mag, days=NIGHTS, error=0.1, seed=None):
    """In two bands that are a magnitude apart, with a relative error."""
    flux = np.concatenate([level * 10 ** (0.4 * gain_mag) for level in (1e5, 2.5e5)])
    noise = 0 if seed is None else np.random.default_rng(seed).normal(0, error * flux)
    mjd, bands = 6e4 + np.concatenate([days, days + 0.05]), np.repeat(ZTF_AA[:2], len(days))
    return LightCurve.of(mjd, bands, flux + noise, error * flux, np.ones(len(mjd)))


@pytest.mark.parametrize(("rate", "trend"), [(0.07, "rising"), (-0.07, "fading")])
def test_a_steady_change_shows_though_no_two_nights_differ(rate, trend):
    found = Summary.of(measured(rate * NIGHTS))
    assert (found.trend, found.rise_rate) == (trend, pytest.approx(rate, rel=1e-3))


@pytest.mark.parametrize(("understated", "most"), [(1, 0.02), (2, 0.06)])
def test_a_flat_source_seldom_rises_even_if_its_errors_are_too_small(understated, most):
    curves = [measured(0 * NIGHTS, seed=seed) for seed in range(300)]
    curves = [c.with_fluxes(c.flux_njy, c.flux_err_njy / understated) for c in curves]
    assert np.mean([Summary.of(c).trend == "rising" for c in curves]) < most


def test_a_rise_that_is_over_does_not_count():
    assert Summary.of(measured(-0.008 * (NIGHTS + 4) ** 2, error=0.05)).trend != "rising"


def test_across_a_long_gap_fading_shows_and_rising_does_not():
    days = np.array([-25.0, 0.0])
    assert Summary.of(measured(-0.04 * days, days)).trend == "fading"
    assert Summary.of(measured(0.04 * days, days)).trend is None


def summary_of(path, name):
    (alert,) = [a for a in Decoder(Schemas()).decode(path.read_bytes()) if a.object_id == name]
    return Summary.of(alert.curve)


def test_a_real_steady_rise(data):
    found = summary_of(data / "alerts/ztf/finkclient_31_alerts.avro", "ZTF26aaklfaa")
    assert found.trend == "rising" and 0.05 < found.rise_rate < 0.15


def test_a_negative_detection_that_cleaning_lifts_has_no_magnitude_or_trend(data):
    path = data / "alerts/ztf/pitt_ZTF18abeoiol_1703210126115010063.avro"
    found = summary_of(path, "ZTF18abeoiol")
    assert (found.band, found.magnitude, found.trend, found.colour) == ("ztfg", None, None, None)


def test_real_supernovae_rise_before_their_peak_and_not_after(data):
    found = trends.tally(trends.by_phase(Datasets(data).ztf.validation[::3]))
    rising = {name: own["rising"] / own.total() for name, own in found.items()}
    assert rising[trends.STEADY] > 0.9
    assert rising["2 to 5 days past the peak"] < 0.03
    assert rising["5 to 15 days past the peak"] < 0.01
