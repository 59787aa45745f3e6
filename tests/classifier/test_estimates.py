"""The default model's redshifts, finer kinds and `unusual`."""

from dataclasses import replace

import numpy as np
import pytest

from broker.context.record import Context
from broker.training.data.real_sky import read_set


@pytest.fixture(scope="module")
def ias(plasticc):
    return [item for item in plasticc if item.label == "Ia" and item.curve.detected.sum() >= 15]


def photo_z(redshift, error=None):
    return Context.of(redshift=redshift, redshift_err=error, redshift_kind="photometric")


def test_a_whole_ia_tells_its_redshift_within_its_error(ias, classifier):
    answers = [classifier.classify(item.curve) for item in ias]
    truths = np.array([item.true_redshift for item in ias])
    misses = np.abs([answer.z_estimate for answer in answers] - truths)
    assert np.median(misses / truths) < 0.1
    assert np.mean(misses < [answer.z_estimate_err for answer in answers]) > 0.55
    assert {answer.redshift for answer in answers} == {None}


def test_the_error_of_a_whole_ias_redshift_is_not_far_too_wide(ias, classifier):
    answers = [(classifier.classify(item.curve), item.true_redshift) for item in ias]
    assert np.mean([abs(a.z_estimate - truth) < a.z_estimate_err for a, truth in answers]) < 0.9


def test_an_exact_redshift_is_its_own_estimate(ias, classifier):
    for item in ias[:40]:
        answer = classifier.classify(item.curve, Context(redshift=item.true_redshift))
        assert answer.z_estimate == pytest.approx(item.true_redshift, rel=0.03)
        assert answer.z_estimate_err < 0.04 * item.true_redshift


def test_a_catastrophic_photo_z_neither_unmakes_a_clear_ia_nor_moves_it_far(ias, classifier):
    answers = [classifier.classify(i.curve, photo_z(4 * i.true_redshift)) for i in ias]
    assert np.mean([answer.top_class == "Ia" for answer in answers]) > 0.85
    ratios = [a.z_estimate / i.true_redshift for a, i in zip(answers, ias, strict=True)]
    assert np.median(ratios) < 1.2


def test_a_photo_z_counts_for_more_the_smaller_its_error(ias, classifier):
    def median_error(error):
        told = (photo_z(item.true_redshift, error * item.true_redshift) for item in ias)
        starts = (item.curve.detections()[:3] for item in ias)
        answers = map(classifier.classify, starts, told)
        return np.median([a.z_estimate_err / a.z_estimate for a in answers])

    assert median_error(0.04) < 0.7 * median_error(0.6)


def test_a_change_of_a_tenth_of_the_template_is_less_like_a_supernova(ias, classifier):
    def median_odds(times_flux):
        starts = [item.curve.detections()[:3] for item in ias]
        told = (Context(template_flux_njy=times_flux * own.flux_njy.max()) for own in starts)
        return np.median([a.supernova_probability for a in map(classifier.classify, starts, told)])

    assert median_odds(10) < median_odds(0.3) - 0.2


def test_a_ia_at_five_times_the_pace_is_unusual_unless_it_is_known_junk(ias, classifier):
    def median_score(pace, context):
        curves = (replace(i.curve, mjd=i.curve.mjd / pace) for i in ias)
        return np.median([classifier.classify(curve, context).unusual for curve in curves])

    assert median_score(1, Context()) < 0.1 < 0.5 < median_score(5, Context())
    assert median_score(5, Context(real_bogus=0.1)) < 0.03


def at2017gfo_after(days, data, classifier):
    curve = next(i.curve for i in read_set(data / "rare", "fast") if i.object_id == "AT2017gfo")
    return classifier.classify(curve.until(curve.mjd[0] + days), Context(redshift=0.0097))


def test_at2017gfo_is_unusual_and_will_fade_on_its_third_night(data, classifier):
    answer = at2017gfo_after(2.5, data, classifier)
    assert answer.top_class == "other" and answer.unusual > 0.5
    assert answer.forecast.after(2).value > answer.forecast.after(0).value + 0.5


A_TIE = pytest.mark.xfail(strict=True, reason="the shipped network says kilonova 0.40, CV 0.42")


@pytest.mark.parametrize("days", [1.5, pytest.param(2.5, marks=A_TIE), 4.5])
def test_at2017gfo_is_a_kilonova_from_its_second_night(data, classifier, days):
    assert at2017gfo_after(days, data, classifier).other_kind == "kilonova"
