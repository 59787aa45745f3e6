from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.classifier.questions import Question
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.cleaning.offsets import on_one_template
from broker.training.data.datasets import Datasets
from tests.support import curve_of

IN_TWO_SURVEYS = [LSST_AA[2], ZTF_AA[1]]


@given(st.sampled_from(IN_TWO_SURVEYS), st.floats(5_000, 15_000), st.integers(0, 99))
def test_the_lower_survey_is_raised_to_the_other(band, offset_njy, seed):
    whole = curve_of(24, seed, bands=IN_TWO_SURVEYS)
    lowered = replace(whole, flux_njy=whole.flux_njy - offset_njy * (whole.wavelength_aa == band))
    (_, _, level_njy, *_), lift_njy = on_one_template(lowered.columns)
    assert lift_njy == pytest.approx(offset_njy, abs=500)
    assert level_njy == pytest.approx(whole.flux_njy, abs=500)


@given(st.integers(2, 24), st.integers(0, 99), st.floats(0.92, 1.08))
def test_filters_that_differ_a_little_and_a_fast_rise_are_no_offset(n_points, seed, ratio):
    curve = curve_of(n_points, seed, bands=IN_TWO_SURVEYS)
    scale = np.where(curve.wavelength_aa == ZTF_AA[1], ratio, 1.0)
    assert on_one_template(replace(curve, flux_njy=scale * curve.flux_njy).columns)[1] == 0


def split_and_lowered(curve, share):
    """Every other night goes to Rubin, whose template holds that share of each band's peak."""
    in_rubin = np.unique(curve.mjd // 1, return_inverse=True)[1] % 2 == 1
    flux = curve.flux_njy.copy()
    for band in ZTF_AA:
        own = (curve.wavelength_aa == band) & curve.detected
        flux[own & in_rubin] -= share * flux[own].max(initial=0)
    renamed = np.interp(curve.wavelength_aa, ZTF_AA, LSST_AA[1:4])
    changed = replace(curve, wavelength_aa=np.where(in_rubin, renamed, curve.wavelength_aa))
    return changed.with_fluxes(flux, curve.flux_err_njy)[~in_rubin | curve.detected]


def test_real_supernovae_keep_their_class_when_one_surveys_template_holds_their_light(
    data, classifier
):
    curves = [i.curve for i in Datasets(data).ztf.validation if i.curve.detected.sum() >= 20]

    def classes(share, shift_aa=0.0):
        """Bands that are shifted at all are no twins, and so are not levelled."""
        split = (split_and_lowered(curve, share) for curve in curves)
        questions = [Question(replace(c, wavelength_aa=c.wavelength_aa + shift_aa)) for c in split]
        return np.array([answer.top_class for answer in classifier.classify_all(questions)])

    level, raised = classes(0.0), classes(0.3)
    assert (level == classes(0.0, 1e-6)).mean() > 0.99
    assert (level == raised).mean() > max(0.88, (level == classes(0.3, 1e-6)).mean() + 0.04)
