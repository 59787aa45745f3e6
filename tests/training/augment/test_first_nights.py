"""Examples from the first alert, infants, late discoveries and what packets say of them."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from broker.context.record import TEMPLATE_FACTS, Context
from broker.photometry.bands import BY_NAME, LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.training.augment import invented, template_fluxes, templates
from broker.training.augment.chance import choose
from broker.training.augment.contexts import Contexts
from broker.training.augment.first_nights import Age, as_first_known
from broker.training.augment.neighbours import Neighbours
from broker.training.augment.relocate import Move, at_other_times
from broker.training.data.samples import Labelled
from tests.support import curve_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def visits(days, band=ZTF_AA[1], err=1.0):
    ones = np.ones(len(days))
    return LightCurve.of(6e4 + np.array(days), band * ones, 0 * ones, err * ones, 0 * ones)


def supernova(bands=ZTF_AA[:2], first_day=5.0):
    """A Ia as ZTF has it: from a fifth of its peak until 40 days after that."""
    days = np.repeat(np.arange(first_day, 60.0, 2), len(bands))
    flux = 1e5 * np.maximum((days / 18) ** 2 * np.exp(2 - days / 9), 0.15)
    curve = LightCurve.of(6e4 + days, np.resize(bands, len(days)), flux, 0 * days + 2e3, days > 0)
    return Labelled("1", "Ia", curve, Context(), 0.05)


def test_a_key_is_chosen_as_often_as_its_share(rng):
    chosen = [choose({"a": 3, "never": 0, "b": 1}, rng) for _ in range(2_000)]
    assert (chosen.count("a"), chosen.count("never")) == (pytest.approx(1_500, abs=60), 0)


def test_a_first_alert_keeps_its_limits_and_a_first_night_ends_that_night(rng):
    curve = replace(curve_of(8), detected=np.arange(8) > 2)
    assert as_first_known(curve, Age.FIRST_ALERT, "Ia", rng) == curve[:4]
    nights = [as_first_known(curve, Age.FIRST_NIGHT, "Ia", rng) for _ in range(200)]
    assert all(night[:4] == curve[:4] and night.mjd[-1] < curve.mjd[3] + 0.5 for night in nights)
    minutes = [1_440 * np.ptp(night.detections().mjd) for night in nights]
    assert np.histogram(minutes, (0, 0.1, 4, 720))[0].min() > 25  # once, at once and later


def test_a_nearby_supernova_is_seen_to_rise_from_nothing(rng):
    source, cadence = templates.transient_source(supernova()), visits(np.arange(-300.0, 300, 0.5))
    for _ in range(10):
        move = Move(0.005, 1.0, 100.0, 0.0, infant_days=1.0)
        curve = at_other_times(source, move, cadence, rng, erratic=False)
        seen = curve.detections()
        if len(seen) > 100 and seen.mjd[0] > curve.mjd[0]:
            assert seen.flux_njy[0] < 0.05 * seen.flux_njy.max()
            assert 12 < seen.mjd[seen.flux_njy.argmax()] - seen.mjd[0] < 25
            assert np.diff(curve.mjd).max() == 0.5  # no visit is lost, which would mark the class
            assert curve.flux_err_njy[0] == 1.0
            return
    pytest.fail("no draw showed the whole supernova")


def test_a_supernova_that_was_found_at_its_peak_is_given_no_rise():
    assert templates.transient_source(supernova(first_day=17.0)).join is None


def test_a_ia_goes_on_fading_after_its_last_detection():
    source = templates.transient_source(supernova())
    mjd = source.peak_mjd + np.array([60.0, 160.0, 900.0])
    early, late, gone = source.flux(mjd, np.full(3, LSST_AA[2]))
    assert 2 < 2.5 * np.log10(early / late) < 3 and gone == pytest.approx(0, abs=1)
    assert source.is_trusted(mjd).all()


def test_swifts_points_replace_the_guess_at_the_ultraviolet():
    band = BY_NAME["uvot::uvw1"].wavelength_aa
    guessed = templates.transient_source(supernova())
    measured = templates.transient_source(supernova((band, *ZTF_AA[:2])))
    mjd, bands = np.full(2, 60_018.0), np.array([band, ZTF_AA[1]])
    assert guessed.flux(mjd, bands)[0] < 5e4
    assert measured.flux(mjd, bands) == pytest.approx([1e5, 1e5], rel=0.15)


def test_an_asteroid_is_seen_once_and_near_the_ecliptic(rng):
    counts = [invented.asteroid(visits(range(30)), rng).detected.sum() for _ in range(100)]
    assert max(counts) == 1 and np.mean(counts) > 0.8
    places = [Contexts([]).position_like("asteroid", True, rng).position for _ in range(300)]
    latitudes = SkyCoord(places, unit="deg").barycentricmeanecliptic.lat.deg
    assert 4 < np.median(np.abs(latitudes)) < 8


def test_a_host_is_fainter_redder_and_nearer_on_the_sky_at_a_higher_redshift(rng):
    host = Context(nearest_arcsec=3, nearest_g_mag=17.7, nearest_r_mag=17, nearest_i_mag=16.6)
    neighbours = Neighbours([replace(supernova(), context=host)])
    near, far = (
        np.median([neighbours.host("Ia", z, rng)[:3] for _ in range(200)], axis=0)
        for z in (0.05, 0.3)
    )
    assert near == pytest.approx([3, 17, 0.7], rel=0.1)
    assert far[0] < 1 and 21 < far[1] < 21.7 and far[2] > 0.9


def test_a_supernovas_host_is_as_bright_in_the_template_as_real_ones_are(rng):
    def magnitudes(label, redshift):
        lights = [template_fluxes.light_of_host(label, redshift, rng) for _ in range(1_000)]
        return 31.4 - 2.5 * np.log10([light.r_njy + 1 for light in lights])

    assert np.median(magnitudes("Ia", 0.06)) == pytest.approx(21.6, abs=0.4)  # as ZTF's
    assert np.median(magnitudes("Ia", 0.4)) == pytest.approx(23.1, abs=0.4)  # as ELAsTiCC's
    assert np.median(magnitudes("SLSN-I", 0.2)) == pytest.approx(24.2, abs=0.5)


def test_the_template_is_known_only_in_the_bands_that_have_a_detection(rng):
    known = LightCurve.of([0, 1, 2], LSST_AA[1:4], [50, 0, 50], [1] * 3, [1, 0, 1])
    light = template_fluxes.Light(1e4, 0.0)
    names = {name for _ in range(50) for name in template_fluxes.template_facts(light, known, rng)}
    assert names == {TEMPLATE_FACTS["lsstg"], TEMPLATE_FACTS["lssti"], "template_flux_njy"}


def test_an_object_that_is_cut_short_forgets_what_later_alerts_said():
    curve = LightCurve.of([6e4, 6e4 + 5], LSST_AA[1:3], [50, 60], [1, 1], [1, 1])
    facts = {"template_g_njy": 1.0, "template_r_njy": 2.0, "template_flux_njy": 2.0}
    item = Labelled("1", "Ia", curve, Context(first_seen_mjd=6e4, n_times_seen=9, **facts))
    assert item.until(6e4).context == Context(
        first_seen_mjd=6e4, n_times_seen=1, template_g_njy=1.0, template_flux_njy=1.0
    )
    old = replace(item, context=Context(first_seen_mjd=5e4, n_times_seen=900))
    assert old.until(6e4).context.n_times_seen == 899
