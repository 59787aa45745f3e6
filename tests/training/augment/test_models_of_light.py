"""The formulas from which faint and rare examples are made, against what real objects show."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import trapezoid

from broker.photometry.units import magnitude_of
from broker.training.augment import glows, redshifts, templates
from broker.training.augment.kilonovae import Ejecta, kilonova_of
from broker.training.augment.population import with_forced
from broker.training.data.datasets import Datasets


def test_a_black_body_gives_out_its_luminosity():
    wavelengths_aa = np.geomspace(1e6, 200, 4_000)
    per_hz = glows.spectral_luminosity(np.array(1e42), np.array(8_000.0), wavelengths_aa)
    assert trapezoid(per_hz, glows.LIGHT_CM_S * 1e8 / wavelengths_aa) == pytest.approx(
        1e42, rel=0.01
    )


@pytest.mark.parametrize(
    ("days", "wavelength_aa", "magnitude"),
    [(1.5, 4_800, 18.2), (1.5, 6_200, 17.7), (3.5, 6_200, 19.4), (3.5, 8_700, 18.4)],
)
def test_the_ejecta_fitted_to_at2017gfo_shine_as_it_did(days, wavelength_aa, magnitude):
    """The parameters are the two components of Villar et al. (2017)."""
    glow = kilonova_of(Ejecta(0.023, 0.256, 0.5, 3_983), Ejecta(0.05, 0.149, 3.65, 1_151))
    flux = glows.flux_njy(glow, np.array([-0.1, days]), np.full(2, wavelength_aa), 0.0097)
    assert flux[0] == 0
    assert magnitude_of(flux[1]) == pytest.approx(magnitude, abs=0.4)


def test_a_type_ii_seen_in_g_and_r_is_given_the_u_and_i_that_it_had(data):
    misses = {"u": [], "i": []}
    for item in with_forced(Datasets(data).catalog.train):
        if item.label != "II" or item.kind != "spectroscopic" or not item.true_redshift:
            continue
        curve = item.curve
        g_and_r = curve[(curve.wavelength_aa > 4_300) & (curve.wavelength_aa < 6_700)]
        if not (source := templates.transient_source(replace(item, curve=g_and_r))):
            continue
        near = curve[(abs(curve.mjd - source.peak_mjd) < 20) & curve.detected]
        near = near[source.is_trusted(near.mjd)]
        for band, middle_aa in (("u", 3_550), ("i", 7_700)):
            if len(own := near[abs(near.wavelength_aa - middle_aa) < 450]):
                misses[band].append(
                    np.median(source.flux(own.mjd, own.wavelength_aa) / own.flux_njy)
                )
    assert min(map(len, misses.values())) > 20
    assert np.median(misses["u"]) == pytest.approx(1, abs=0.2)
    assert np.median(misses["i"]) == pytest.approx(1, abs=0.12)


def test_photo_z_are_mostly_near_and_now_and_then_far_off(plasticc):
    photo_z, rng = redshifts.PhotoRedshifts(plasticc), np.random.default_rng(0)
    drawn = [photo_z.of(0.4, rng) for _ in range(2_000)]
    misses = np.abs([context.redshift - 0.4 for context in drawn])
    assert np.median(misses) < 0.08 and 0.03 < np.mean(misses > 0.3) < 0.2
    assert 0.2 < np.mean([context.redshift_err is None for context in drawn]) < 0.5
