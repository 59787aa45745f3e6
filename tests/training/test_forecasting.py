"""The truth for forecasts, and the fit of their network."""

from dataclasses import replace

import numpy as np
import pytest

from broker.classifier.forecast import DAYS, N_ESTIMATES, PEAK_DATE
from broker.classifier.forecaster import SHIPPED, Weights, outputs_of
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of
from broker.training.augment.futures import Futures
from broker.training.data.outcomes import Outcome
from broker.training.fit import forecast
from broker.training.fit.fitting import fit
from tests.support import curve_of


def test_a_peak_is_known_only_if_it_was_seen_to_rise_and_fall():
    curve = curve_of()
    peak = Outcome.of(curve).peak
    assert peak.mjd == pytest.approx(60_016, abs=1.5)
    assert peak.magnitudes[LSST_AA[3]] == pytest.approx(magnitude_of(24_400), abs=0.05)
    assert Outcome.of(curve[:6]).peak is None
    assert Outcome.of(curve[8:]).peak is None


def test_later_magnitudes_are_the_bands_own_and_keep_a_source_that_faded():
    points = [  # day, wavelength, flux, error, detected
        (0.1, 5e3, 1e3, 50, True),  # the same night
        (1, 5e3, 900, 50, True),
        (2, 6e3, 800, 50, True),
        (3, 5e3, 0, 50, False),  # a bare limit
        (4, 5e3, 700, 500, False),  # too shallow to tell
        (5, 5e3, -20, 50, False),
        (11, 5e3, 600, 50, True),
    ]
    later = Outcome.of(LightCurve.of(*zip(*points, strict=True))).after(0.0, 5e3, 1e3)
    assert later.days.tolist() == [1, 5]
    assert later.magnitudes == pytest.approx([magnitude_of(900), magnitude_of(50)])


def test_a_redrawn_peak_is_less_sure_in_a_noisier_curve():
    curve, rng = curve_of(), np.random.default_rng(0)
    noisy = replace(curve, flux_err_njy=30 * curve.flux_err_njy)
    sharp, blurred = (
        np.std([Outcome.of(own, rng).peak.mjd for _ in range(40)]) for own in (curve, noisy)
    )
    assert blurred > 1.5 * sharp


def futures_of(count, seed, noise=1.0):
    """The first trend is a slope, and the second the logarithm of the scatter."""
    rng = np.random.default_rng(seed)
    trends, days = rng.uniform(-1, 1, (count, 2)), rng.uniform(0, 10, (count, 4))
    slope, scatter = trends[:, :1], noise * np.exp(trends[:, 1:])
    magnitudes = rng.normal(0.1 * slope * days, 0.1 * scatter)
    peaks = rng.normal(slope * [10, 0.5], scatter * [2, 0.1])
    magnitudes[::2, 1:], peaks[::3] = np.nan, np.nan
    return Futures(*(np.float32(own) for own in (trends, days, magnitudes, peaks)))


def test_the_network_learns_values_and_errors_and_calibration_rescales_the_errors():
    examples = [futures_of(20_000, 0)._asdict()]
    scaling = forecast.scaling_of(examples)
    network = forecast.new_network(scaling, seed=0)
    fit(network, forecast.lesson(examples, steps=400, seed=0))
    fitted = forecast.weights_of(network, scaling)
    calibrated = forecast.calibrated(fitted, futures_of(3_000, 1, noise=2))
    for weights, noise in ((fitted, 1), (calibrated, 2)):
        outputs = outputs_of(np.array([0.5, 0.5]), *(np.float32(own) for own in weights))
        assert outputs[:PEAK_DATE] == pytest.approx(0.05 * np.array(DAYS), abs=0.05)
        assert outputs[PEAK_DATE] == pytest.approx(5, abs=0.8)
        errors = noise * np.exp(0.5) * np.array([0.1] * len(DAYS) + [2, 0.1])
        assert np.exp(outputs[N_ESTIMATES:]) == pytest.approx(errors, rel=0.25)


@pytest.mark.parametrize("name", ["supernova", "TDE", "kilonova"])
def test_training_can_go_on_from_the_weights_that_are_served(name):
    served = Weights.read(SHIPPED / f"{name}.npz")
    low, high, *_ = served.scaling
    trends = np.random.default_rng(0).uniform(low - 0.1, high + 0.1, (20, len(low)))
    terms = forecast.network_with(served)([np.float32(trends)]).numpy()
    expected = [outputs_of(row, *served) for row in trends]
    np.testing.assert_allclose(
        terms @ forecast.SPREAD + forecast.OFFSETS, expected, rtol=1e-3, atol=1e-3
    )
