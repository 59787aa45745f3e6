from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from broker.base.errors import FluxbrokerError
from broker.bench.gp import supernova, with_george
from broker.classifier.paper import PLASTICC_RECIPE
from broker.gp import kalman
from broker.gp.compiled import CompiledFit
from broker.gp.engines import load_engine
from broker.gp.heatmap import PLASTICC_GRID as GRID
from broker.gp.heatmap import heatmap
from broker.gp.process import Hyperparameters, Problem
from broker.gp.spectrum import spectrum
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve
from tests.support import curve_of


def problem_of(curve):
    return Problem.of(curve, GRID.wavelength_scale_aa)


@pytest.fixture(scope="module")
def real_curves(plasticc):
    chosen = (PLASTICC_RECIPE.select(item.curve) for item in plasticc[::45])
    return [curve for curve in chosen if len(curve) >= 2]


def test_at_equal_hyperparameters_gpflow_gives_the_same_heatmap(real_curves):
    for curve in real_curves:
        ours = CompiledFit(problem_of(curve))
        oracle = load_engine("gpflow")(problem_of(curve), ours.hyperparameters)
        maps = [heatmap(fit, GRID, curve.mjd[0]) for fit in (ours, oracle)]
        assert maps[0].shape == (120, 25)
        np.testing.assert_allclose(*maps, rtol=0, atol=1e-5)
        assert ours.log_likelihood() == pytest.approx(oracle.log_likelihood(), abs=1e-4)
        places = curve.mjd[0] + GRID.days, GRID.wavelengths_aa
        errors = [fit.mean_and_std(*places)[1] for fit in (ours, oracle)]
        np.testing.assert_allclose(*errors, rtol=0, atol=1e-5 * errors[1].max())


def test_our_optimum_is_never_meaningfully_below_gpflows(real_curves):
    assert len(real_curves) > 25
    for curve in real_curves:
        oracle = load_engine("gpflow")(problem_of(curve))
        assert CompiledFit(problem_of(curve)).log_likelihood() > oracle.log_likelihood() - 0.02


def test_george_as_benchmarked_solves_the_same_problem():
    curve = supernova(30, np.random.default_rng(1))
    ours = heatmap(CompiledFit(problem_of(curve)), GRID, curve.mjd[0])
    np.testing.assert_allclose(with_george(curve), ours, atol=1e-3)


@given(st.integers(0, 1000), st.floats(-3, 2), st.floats(0, 5), st.integers(1, 12))
def test_the_gradient_matches_finite_differences(seed, log_variance, log_days, n_bands):
    bands = np.resize(np.linspace(4e3, 9e3, n_bands), 12)
    series = CompiledFit(problem_of(replace(curve_of(12, seed), wavelength_aa=bands))).series
    tape, here = kalman.new_tape(series), np.array([log_variance, log_days])

    def likelihood(place):
        return kalman.forward(series, *np.exp(place), tape)

    expected = [(likelihood(here + h) - likelihood(here - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    likelihood(here)
    gradient = kalman.backward(series, tape, np.empty((0, 0, 0, 0)))
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-4)


@given(st.integers(0, 1000), st.integers(1, 20), st.integers(1, 25))
def test_any_number_of_bands_and_wavelengths_gives_the_dense_solution(seed, n_bands, n_wavelengths):
    def kernel(days, wavelengths, other_days, other_wavelengths):
        r = np.sqrt(3) * np.abs(np.subtract.outer(days, other_days)) / 20
        s = np.sqrt(3) * np.abs(np.subtract.outer(wavelengths, other_wavelengths)) / 3e3
        return 0.5 * (1 + r) * (1 + s) * np.exp(-r - s)

    rng = np.random.default_rng(seed)
    day, band = np.sort(rng.uniform(0, 90, 40)), np.resize(np.linspace(4e3, 9e3, n_bands), 40)
    flux, noise = rng.normal(size=40), rng.uniform(0.01, 0.1, 40)
    days, wavelengths = np.array([-5, day[3], 50, 99]), np.linspace(3e3, 1e4, n_wavelengths)
    fit = CompiledFit(
        Problem(0.0, 1.0, day, band, flux, noise, 3e3, (1, 99)), Hyperparameters(0.5, 20.0)
    )

    covariance = kernel(day, band, day, band) + np.diag(noise)
    across = kernel(np.repeat(days, n_wavelengths), np.tile(wavelengths, 4), day, band)
    gain = across @ np.linalg.inv(covariance)
    mean, std = fit.mean_and_std(days, wavelengths)
    np.testing.assert_allclose(mean.ravel(), gain @ flux, atol=1e-8)
    np.testing.assert_allclose(fit.mean(days, wavelengths), mean, atol=1e-8)
    np.testing.assert_allclose(std.ravel() ** 2, 0.5 - (gain * across).sum(1), atol=1e-8)
    assert fit.log_likelihood() == pytest.approx(multivariate_normal.logpdf(flux, cov=covariance))


awkward = st.lists(
    st.tuples(
        st.sampled_from([0.0, 1e-9, 0.01, 1.0, 100.0, 9e6]),
        st.sampled_from([*LSST_AA[:3], 6170.0]),
        st.sampled_from([0.0, -1e3, 1e3, 1e3 + 1e-9, 1e-20, 9e13]),
        st.sampled_from([1e-29, 1e-6, 1.0, 9e13]),
        st.just(True),
    ),
    min_size=1,
    max_size=15,
)


@given(awkward)
def test_any_curve_gives_a_finite_bounded_heatmap(rows):
    curve = LightCurve.of(*zip(*rows, strict=True))
    fit = CompiledFit(problem_of(curve))
    image = heatmap(fit, GRID, curve.mjd[0])
    assert np.isfinite(fit.log_likelihood())
    assert ((image >= 0) & (image <= 1)).all()
    assert np.isfinite(fit.mean_and_std(GRID.days, GRID.wavelengths_aa)).all()


def test_two_points_at_one_time_and_band_with_tiny_errors_meet_halfway():
    twins = LightCurve(*np.array([[0.0, 0], [5e3, 5e3], [90, 110], [1e-12, 1e-12], [1, 1], [0, 0]]))
    fit = CompiledFit(problem_of(twins), Hyperparameters(1.0, 10.0))
    assert fit.mean(np.zeros(1), np.array([5e3]))[0, 0] == pytest.approx(100, rel=1e-3)


def test_a_gap_is_uncertain():
    curve = curve_of(8).merged(curve_of(8, start=60_118.0))
    _, std = CompiledFit(problem_of(curve)).mean_and_std(
        np.array([60_010.0, 60_068.0]), np.array([6e3])
    )
    assert std[1, 0] > 5 * std[0, 0]


def test_a_spectrum_recovers_the_colour_of_the_source():
    day, wavelength = np.repeat(np.arange(10.0), 6), np.tile(LSST_AA, 10)
    curve = LightCurve.of(60_000 + day, wavelength, wavelength, np.full(60, 10), np.ones(60))
    found = spectrum(curve, 4.5)
    np.testing.assert_allclose(found["flux_njy"], found["wavelength_aa"], rtol=0.03)
    # 3751 nJy at 3751 Å
    assert found["flux_erg_s_cm2_aa"][0] == pytest.approx(7.99e-18, rel=0.03)
    with pytest.raises(FluxbrokerError, match="day 0 to 9"):
        spectrum(curve, 50)
