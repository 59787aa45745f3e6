"""What the default model must make of the light curves that have tripped other classifiers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.classifier.choice import Classifier
from broker.classifier.model import Model
from broker.classifier.questions import Question
from broker.context.record import Context
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.training.augment import degrade, faults
from broker.training.kinds import SUPERNOVA_CLASSES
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
    outputs = np.zeros((1, fooled.networks[False].n_outputs))
    outputs[0, list(fooled.card.output_shares).index("Ia")] = 1.0
    fooled.networks[False] = lambda *_: outputs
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
    assert np.mean([answer.other_kind == "AGN" for answer in answers]) > 0.8


def test_limits_alone_get_a_status_and_no_probabilities(classifier):
    answer = classifier.classify(replace(curve_of(3), detected=np.zeros(3, bool)))
    assert (answer.status, answer.probabilities, answer.top_class) == (
        "too_few_detections",
        None,
        None,
    )


@pytest.mark.parametrize("in_one_night", [False, True])
def test_three_detections_seldom_earn_a_confident_supernova_and_never_a_wrong_one(
    plasticc, classifier, in_one_night
):
    items = [item for item in plasticc if item.curve.detected.sum() >= 3]
    starts = [item.curve.detections()[:3] for item in items]
    if in_one_night:
        starts = [replace(start, mjd=start.mjd[0] + np.arange(3) / 100) for start in starts]
    answers = classifier.classify_all(list(map(Question, starts)))
    are_right = [
        answer.top_class == item.label
        for item, answer in zip(items, answers, strict=True)
        if answer.top_class in SUPERNOVA_CLASSES and answer.top_probability > 0.9
    ]
    assert all(are_right) and len(are_right) < 0.01 * len(items)


@pytest.mark.parametrize("bands", [LSST_AA[3:4], LSST_AA[3:5], LSST_AA[1:3]])
def test_a_sure_supernova_in_one_or_two_bands_is_right_nine_times_in_ten(plasticc, bands):
    model, sizes = Model("lsst"), Counter(item.label for item in plasticc)
    curves = [item.curve[np.isin(item.curve.wavelength_aa, bands)] for item in plasticc]
    answers = model.classify_all(list(map(Question, curves)))
    sure = [
        (answer.top_class == item.label, model.card.prior[item.label] / sizes[item.label])
        for item, answer in zip(plasticc, answers, strict=True)
        if answer.top_class in SUPERNOVA_CLASSES and answer.top_probability > 0.9
    ]
    are_right, weights = zip(*sure, strict=True)
    assert len(sure) > 30 and np.average(are_right, weights=weights) > 0.9


@pytest.mark.parametrize("model", ["lsst", "paper"])
@pytest.mark.parametrize("none", [-9, -999, 0, float("nan")])
def test_a_placeholder_redshift_gives_the_answer_without_one(model, none):
    classify = Classifier(model).classify
    answers = [classify(curve_of(), Context.of(redshift=z)) for z in (none, None, 0.1)]
    assert answers[0] == answers[1] != answers[2]


def test_points_of_several_surveys_are_fitted_together(classifier):
    own, theirs = curve_of(), curve_of(8, start=60_001.0, bands=ZTF_AA[:2])
    both = classifier.classify(own.merged(theirs))
    assert both.n_points_used == 32
    assert both.probabilities != classifier.classify(own).probabilities


@pytest.mark.parametrize("bands", [LSST_AA[1:3], ZTF_AA[:2]], ids=["lsst", "ztf"])
def test_the_depth_chooses_the_prior_and_the_bands_names_do_not(classifier, bands):
    deep = curve_of(bands=bands)
    assert [classifier.classify(faults.scaled(deep, x)).model for x in (1, 50)] == ["lsst", "ztf"]


def test_two_points_never_make_a_rare_class(plasticc, classifier):
    starts = [item.curve.detections()[:2] for item in plasticc]
    tops = {classifier.classify(start).top_class for start in starts}
    assert {"Ia", "other"} <= tops <= {"Ia", "II", "Ibc", "other", None}


def test_dust_is_taken_out_before_the_fit(classifier):
    dusty = faults.behind_dust(curve_of(), 0.45)
    clear, corrected = (
        classifier.classify(curve_of()),
        classifier.classify(dusty, Context(mwebv=0.45)),
    )
    assert corrected.probabilities == pytest.approx(clear.probabilities, abs=1e-4)
    assert classifier.classify(dusty).probabilities != pytest.approx(clear.probabilities, abs=1e-2)


@pytest.mark.parametrize("model", ["lsst", "paper"])
def test_flagged_points_change_nothing(model):
    bad = LightCurve.of([60_015.1, 60_016.1], [LSST_AA[2]] * 2, [9e5] * 2, [99] * 2, [1, 1], [1, 1])
    assert Model(model).classify(curve_of().merged(bad)) == Model(model).classify(curve_of())


@pytest.mark.parametrize(
    ("facts", "kinds", "reason"),
    [
        ({"real_bogus": 0.22}, ["artefact"], "real-bogus score is 0.22"),
        (
            {"known_kind": "star", "known_as": "UG in VSX"},
            ["star", "CV"],
            "variable star: UG in VSX",
        ),
        ({"known_kind": "AGN"}, ["AGN"], "a known AGN"),
        (
            {"star_score": 0.99, "nearest_arcsec": 0.6, "first_seen_mjd": 58_000},
            ["star", "CV", "AGN"],
            "0.6″ from a star-like source",
        ),
    ],
)
def test_context_can_rule_a_clear_ia_out_and_says_why(clear_ias, classifier, facts, kinds, reason):
    answer = classifier.classify(clear_ias[0], Context(**facts))
    assert answer.probabilities["other"] > 0.97 and reason in answer.reason
    assert answer.other_kind in kinds
    assert sum(answer.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "facts",
    [
        {"real_bogus": 0.9, "tns_type": "CV"},
        {"star_score": 0.99, "nearest_arcsec": 4.0},
        {"star_score": 0.02, "nearest_arcsec": 0.6, "first_seen_mjd": 58_000},
    ],
)
def test_a_star_nearby_or_an_old_sighting_of_the_host_rules_nothing_out(
    clear_ias, classifier, facts
):
    answers = [classifier.classify(curve, Context(**facts)) for curve in clear_ias]
    assert {answer.reason for answer in answers} == {None}
    assert np.mean([answer.top_class == "Ia" for answer in answers]) > 0.9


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


def test_that_a_young_survey_has_only_just_seen_a_source_is_no_sign_of_a_supernova(classifier):
    curve = curve_of(4)
    as_rubin_says = Context(first_seen_mjd=curve.mjd[0], n_times_seen=4)
    assert classifier.classify(curve, as_rubin_says) == classifier.classify(curve)
