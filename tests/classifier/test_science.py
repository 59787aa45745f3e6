"""What the default model must make of the light curves that have tripped other classifiers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.classifier.choice import Classifier
from broker.classifier.classes import SUPERNOVA_CLASSES
from broker.classifier.model import Model
from broker.context.record import Context
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.training.augment import degrade
from tests.support import curve_of


@pytest.fixture(scope="module")
def clear_ias(plasticc, classifier):
    def is_clear(item):
        odds = classifier.classify(item.curve).probabilities
        return item.curve.detected.sum() >= 15 and odds["Ia"] > 0.9

    found = [item.curve for item in plasticc if item.label == "Ia" and is_clear(item)]
    assert len(found) > 30
    return found


@pytest.mark.parametrize("brightness", [0.3, 1.0, 3.0])
def test_a_stray_detection_300_days_before_a_clear_ia_leaves_it_a_ia(
    clear_ias, classifier, brightness
):
    def with_stray(curve):
        peak, err = curve.flux_njy.max(), np.median(curve.flux_err_njy)
        flux = max(brightness * peak, 6 * err)
        return curve.merged(
            LightCurve.of([curve.detections().mjd[0] - 300], [LSST_AA[2]], [flux], [err], [True])
        )

    assert np.mean([classifier.classify(with_stray(c)).top_class == "Ia" for c in clear_ias]) > 0.95


def dimmed(curve):
    return replace(curve, flux_njy=-np.abs(curve.flux_njy))


def test_the_network_itself_calls_a_source_that_only_dims_other(clear_ias, classifier):
    """Had it said otherwise, there would be a status and no class."""
    said = [classifier.classify(dimmed(curve)).top_class for curve in clear_ias]
    assert said == ["other"] * len(clear_ias)


@pytest.mark.parametrize("model", ["lsst", "paper", "catalog"])
def test_only_negative_fluxes_are_no_supernova_whatever_the_network_says(model):
    fooled = Model(model)
    fooled.networks[False] = lambda *_: np.array([name == "Ia" for name in fooled.classes], float)
    assert fooled.classify(curve_of()).top_class == "Ia"
    assert fooled.classify(dimmed(curve_of())).status == "no_positive_flux"


@pytest.mark.parametrize("bands", [LSST_AA, ZTF_AA[:2]], ids=["lsst", "ztf"])
@pytest.mark.parametrize("days", [120, 400, 1000])
@pytest.mark.parametrize("snr", [10, 100])
def test_a_flat_source_is_other(classifier, bands, days, snr):
    err = 300.0 if len(bands) == 6 else 8_000.0
    flux = np.random.default_rng(0).normal(snr * err, err, 60)
    curve = LightCurve.of(
        np.linspace(0, days, 60), np.resize(bands, 60), flux, np.full(60, err), np.ones(60)
    )
    assert classifier.classify(curve).top_class == "other"


def test_agn_are_other(plasticc, classifier):
    answers = [classifier.classify(i.curve, i.context) for i in plasticc if i.kind == "88"]
    assert np.mean([answer.top_class == "other" for answer in answers]) > 0.95


def test_one_point_gets_a_status_and_no_probabilities(classifier):
    answer = classifier.classify(curve_of(1))
    assert (answer.status, answer.probabilities, answer.top_class) == (
        "too_few_detections",
        None,
        None,
    )


def test_one_night_or_a_short_rise_earns_no_confident_supernova(clear_ias, classifier):
    for curve in clear_ias:
        start = curve.detections()[:3]
        one_night = replace(start, mjd=start.mjd[0] + np.arange(3) / 100)
        for sparse in (start, one_night):
            odds = classifier.classify(sparse).probabilities
            assert max(odds[name] for name in SUPERNOVA_CLASSES) < 0.9


def test_one_band_is_less_sure_than_six(clear_ias, classifier):
    single = [classifier.classify(c[c.wavelength_aa == LSST_AA[3]]) for c in clear_ias]
    assert np.median([answer.probabilities["Ia"] for answer in single if answer.top_class]) < 0.9


@pytest.mark.parametrize("model", ["lsst", "paper"])
@pytest.mark.parametrize("none", [-9, -999, 0, float("nan")])
def test_a_placeholder_redshift_gives_the_answer_without_one(model, none):
    classify = Classifier(model).classify
    answers = [classify(curve_of(), Context.of(redshift=z)) for z in (none, None, 0.1)]
    assert answers[0] == answers[1] != answers[2]


def test_points_of_several_surveys_are_fitted_together(classifier):
    own, theirs = curve_of(), curve_of(8, start=60_001.0, bands=ZTF_AA[:2])
    both = classifier.classify(own.merged(theirs))
    assert (both.model, both.n_points_used) == ("lsst", 32)
    assert both.probabilities != classifier.classify(own).probabilities
    assert classifier.classify(theirs).model == "ztf"


def test_limits_in_place_of_forced_photometry_keep_the_class(clear_ias, classifier):
    assert (
        np.mean([classifier.classify(degrade.as_limits(c)).top_class == "Ia" for c in clear_ias])
        > 0.85
    )


def test_a_ztf_limit_amid_bright_detections_leaves_the_fit_alone(classifier):
    curve = curve_of(bands=ZTF_AA[:2])
    missed = curve.merged(LightCurve.of([60_016.3], [ZTF_AA[0]], [0], [100], [False]))
    place = np.array([60_016.3]), np.array(ZTF_AA[:1])
    clean, flawed = (classifier.model_for(c).prepare(c).fit.mean(*place) for c in (curve, missed))
    assert flawed == pytest.approx(clean, rel=0.01)


extreme = st.lists(
    st.tuples(
        st.floats(-9e6, 9e6) | st.floats(0, 100),
        st.sampled_from([1e3, *LSST_AA, *ZTF_AA, 5e4]),
        st.floats(-1e14, 1e14) | st.floats(-10, 10),
        st.floats(1e-29, 1e14) | st.sampled_from([1e-29, 1.0]),
        st.booleans(),
    ),
    max_size=12,
)


@given(extreme, st.none() | st.floats())
def test_any_values_give_probabilities_or_a_status(classifier, rows, redshift):
    answer = classifier.classify(
        LightCurve.of(*zip(*rows, strict=True)), Context.of(redshift=redshift)
    )
    if answer.status == "classified":
        assert sum(answer.probabilities.values()) == pytest.approx(1)
    else:
        assert answer.probabilities is None
