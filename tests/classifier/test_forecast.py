"""The shipped forecaster, alone and through `classify`."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import broker
from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.classifier.answer import Answer, Status
from broker.classifier.choice import Classifier
from broker.classifier.forecast import DAYS
from broker.classifier.forecaster import SHIPPED, Forecaster, Weights, outputs_of
from broker.classifier.mixture import NEGLIGIBLE_SHARE, sort_shares
from broker.classifier.questions import Question, Questions
from broker.context.record import Context
from broker.photometry.bands import LSST_AA, ZTF_AA, band_name
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.photometry.units import magnitude_of
from broker.training.augment.degrade import negated
from broker.training.data.datasets import Datasets
from broker.training.kinds import TREE
from broker.training.score import forecasts
from tests.support import curve_of, fluxbroker

COLUMNS = ["forecast_band", "forecast_mag", "forecast_mag_err", "peak_mjd", "peak_mjd_err"]
PEAK_MJD = 60_016.0  # of `curve_of`


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster()


def with_point(curve, days, flux=0.0, *, band=LSST_AA[2], detected=False, flagged=False):
    point = LightCurve.of([curve.mjd[-1] + days], [band], [flux], [100], [detected], [flagged])
    return curve.merged(point)


def table_of(curves):
    return pd.concat(
        pd.DataFrame(
            {
                "object_id": name,
                "mjd": curve.mjd,
                "band": [*map(band_name, curve.wavelength_aa.tolist())],
                "flux_nJy": curve.flux_njy,
                "flux_err": curve.flux_err_njy,
                "detected": curve.detected.astype(int),
            }
        )
        for name, curve in curves.items()
    )


def test_a_young_supernova_will_brighten_and_an_old_one_fade(forecaster):
    young, old = (forecaster.forecast(curve_of(n, bands=ZTF_AA[:2])) for n in (4, 16))
    assert young.after(3).value < magnitude_of(curve_of(4).flux_njy[-1]) - 0.15
    assert young.peak_mjd > young.mjd + 3
    assert young.after(10).error > young.after(1).error
    assert old.after(10).value > old.after(0).value + 0.2
    assert old.peak_mjd == pytest.approx(PEAK_MJD, abs=2)
    assert old.peak_magnitude == pytest.approx(magnitude_of(curve_of().flux_njy.max()), abs=0.1)
    assert old.peak_mjd_error < young.peak_mjd_error


def test_a_plateau_stays_level(forecaster):
    day = np.arange(0.0, 60, 2)
    flux = 5e4 * (1 - np.exp(-(day + 1) / 3))
    plateau = LightCurve.of(6e4 + day, np.resize(ZTF_AA[:2], 30), flux, [1e3] * 30, [True] * 30)
    assert forecaster.forecast(plateau).after(10).value == pytest.approx(19.65, abs=0.12)


def test_days_count_from_the_last_point_in_the_band_of_the_latest_sound_detection(forecaster):
    curve = curve_of(16)
    later = with_point(curve, 4, 1e6, band=LSST_AA[0], detected=True, flagged=True)
    before, after = forecaster.forecast(curve), forecaster.forecast(later)
    assert (after.band, after.mjd) == ("lsstz", curve.mjd[-1] + 4)
    assert after.after(3).value == pytest.approx(before.after(7).value, abs=0.1)
    assert after.after(3).value > before.after(3).value + 0.04


def test_there_is_none_for_a_source_that_was_not_lately_seen_to_shine(forecaster):
    curve = curve_of()
    assert forecaster.forecast(with_point(curve, 25)) is not None
    for dark in (
        NO_POINTS,
        with_point(curve, 35),
        negated(curve),
        replace(curve, detected=~curve.detected),
        replace(curve, flagged=curve.detected),
    ):
        assert forecaster.forecast(dark) is None


def packet_of(path, name):
    (alert,) = [a for a in Decoder(Schemas()).decode(path.read_bytes()) if a.object_id == name]
    return alert


def test_there_is_none_after_a_negative_detection_that_cleaning_lifts(forecaster, data):
    path = data / "alerts/ztf/pitt_ZTF18abeoiol_1703210126115010063.avro"
    assert forecaster.forecast(packet_of(path, "ZTF18abeoiol").curve) is None


def test_a_ia_that_is_met_in_its_tail_peaked_soon_after_it_was_first_seen(forecaster, data):
    alert = packet_of(data / "alerts/ztf/finkclient_31_alerts.avro", "ZTF25ackyyzk")
    dated, bare = forecaster.forecast(alert.curve, alert.context), forecaster.forecast(alert.curve)
    assert 5 < dated.peak_mjd - alert.context.first_seen_mjd < 25
    assert dated.magnitudes == bare.magnitudes and dated.peak_magnitude < bare.peak_magnitude
    assert dated.peak_magnitude_error > 0.5


@pytest.mark.parametrize(
    ("curve", "days_before"), [(curve_of(), 60), (curve_of()[8:], 5), (curve_of()[8:], 900)]
)
def test_a_rise_that_was_seen_or_a_sighting_too_near_or_far_moves_no_peak(
    forecaster, curve, days_before
):
    context = Context(first_seen_mjd=curve.mjd[0] - days_before)
    assert forecaster.forecast(curve, context) == forecaster.forecast(curve)


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


POINTS = st.tuples(
    st.floats(0, 40) | st.floats(-900, 900),
    st.sampled_from([*LSST_AA, *ZTF_AA, 1_000.0, 50_000.0]),
    powers_of_ten(3, 5) | powers_of_ten(-30, 13.9) | st.floats(-1e5, 0),
    powers_of_ten(1, 3) | powers_of_ten(-29, 13.9),
    st.booleans(),
)


@given(st.lists(POINTS, min_size=1, max_size=30), st.none() | st.floats(1e-6, 10))
def test_any_light_curve_gets_a_sound_forecast_or_none(forecaster, points, redshift):
    curve = LightCurve.of(*zip(*points, strict=True))
    curve = with_point(curve, 1, 1e4, detected=True) if len(points) % 2 else curve
    forecast = forecaster.forecast(curve, Context(redshift=redshift))
    if forecast is None:
        return
    errors = (*forecast.magnitude_errors, forecast.peak_mjd_error, forecast.peak_magnitude_error)
    assert all(map(math.isfinite, (*forecast.magnitudes, forecast.peak_mjd, *errors)))
    assert min(errors) > 0 and len(forecast.magnitudes) == len(DAYS)
    assert -math.inf < forecast.peak_magnitude <= min(forecast.magnitudes)
    assert forecast.band == band_name(curve.detections().wavelength_aa[-1])
    assert forecast.mjd == curve.mjd[-1]


def test_the_compiled_network_is_the_plain_one():
    weights = Weights.read(SHIPPED / "supernova.npz")
    low, high, mean, spread = weights.scaling
    values = np.random.default_rng(0).normal(mean, 2 * spread)
    state = np.append((values.clip(low, high) - mean) / spread, 1) @ weights.first
    for matrix in weights.hidden:
        state += np.append(state.clip(0), 1) @ matrix
    expected = np.append(state.clip(0), 1) @ weights.last
    assert outputs_of(values, *weights) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_other_weights_have_another_version_and_broken_ones_are_refused(classifier, tmp_path):
    weights = Weights.read(SHIPPED / "supernova.npz")
    weights._replace(last=2 * weights.last).write(tmp_path, "supernova")
    assert Forecaster().version == classifier.forecast_version != Forecaster(tmp_path).version
    weights._replace(first=weights.first[1:]).write(tmp_path, "supernova")
    with pytest.raises(broker.FluxbrokerError, match="another release's"):
        Forecaster(tmp_path)
    (tmp_path / "supernova.npz").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(broker.FluxbrokerError, match="cannot load the forecaster"):
        Forecaster(tmp_path)


@pytest.mark.parametrize("model", [None, "paper"])
def test_likely_transients_get_the_same_forecast_in_any_batch(forecaster, model):
    flat = replace(curve_of(60), flux_njy=np.random.default_rng(0).normal(0, 5e3, 60))
    curves = [curve_of(), NO_POINTS, with_point(flat, 1, 5e3, detected=True), curve_of(18, 1)]
    classifier = Classifier(model)
    answers = classifier.classify_all([Question(curve) for curve in curves])
    likely = [answer.is_likely_supernova for answer in answers]
    assert likely == [True, False, model == "paper", True]
    assert [answer.forecast is not None for answer in answers] == likely
    assert [a.forecast for a in answers] == [classifier.classify(c).forecast for c in curves]
    if model == "paper":  # it knows only supernovae, so there is nothing to mix
        assert answers[0].forecast == forecaster.forecast(curves[0])


def test_a_mixture_stays_near_the_likelier_sort_and_its_error_covers_the_other(forecaster):
    young = curve_of(3, bands=ZTF_AA[:2])
    rising, fading = (
        forecaster.forecast(young, name=n).after(5) for n in ("supernova", "kilonova")
    )
    apart = fading.value - rising.value
    assert apart > 1
    shares = np.array([1.0, 0.7, 0.3, 0.0])
    found = forecaster.forecast_all(
        Questions.of([Question(young)] * 4),
        np.arange(4),
        {"supernova": shares, "kilonova": 1 - shares},
    )
    sure, likelier, less_likely, ruled_out = (own.after(5) for own in found.values())
    assert (sure, ruled_out) == (rising, fading)
    assert rising.value < likelier.value < rising.value + 0.3 * apart < less_likely.value
    assert less_likely.value < fading.value
    assert min(likelier.error, less_likely.error) > 0.4 * apart


def test_sorts_are_weighed_among_the_transients_alone():
    probabilities = dict.fromkeys(TREE.class_names, 0.0) | {"Ia": 0.1, "II": 0.2, "other": 0.7}
    kinds = dict.fromkeys(TREE.kind_names, 0.0) | {"IIn": 0.1, "kilonova": 0.1, "AGN": 0.6}
    shares = sort_shares([Answer("", "", Status.CLASSIFIED, probabilities, kinds=kinds)], TREE)
    assert {name: own.item() for name, own in shares.items()} == pytest.approx(
        {"supernova": 0.75 - NEGLIGIBLE_SHARE, "TDE": 0, "kilonova": 0.25 - NEGLIGIBLE_SHARE}
    )


def test_classify_adds_its_columns_only_when_asked(forecaster, tmp_path):
    unseen = replace(curve_of(1), detected=np.zeros(1, bool))
    table = table_of({"young": curve_of(5), "unseen": unseen})
    table.to_csv(tmp_path / "in.csv", index=False)
    fluxbroker("classify", tmp_path / "in.csv", "--forecast", 2.5, "-o", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv", index_col="object_id")
    forecast = forecaster.forecast(curve_of(5))
    expected = [*forecast.after(2.5), forecast.peak_mjd, forecast.peak_mjd_error]
    assert found.loc["young", COLUMNS[1:]].tolist() == pytest.approx(expected, abs=1e-4)
    assert found.loc["young", "forecast_band"] == "lsstg"
    assert found.loc["unseen", COLUMNS].isna().all()
    usual = list(broker.classify(table))
    at = usual.index("reason") + 1
    assert list(broker.classify(table, forecast=0)) == [*usual[:at], *COLUMNS, *usual[at:]]
    nights = broker.history(table, object_id="young", forecast=2.5)
    assert nights[COLUMNS[1:]].iloc[-1].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("days", [-0.1, 10.5, math.nan, True, "3"])
def test_days_that_are_not_forecast_are_refused(days):
    with pytest.raises(broker.FluxbrokerError, match="0 to 10 days after the last point"):
        broker.classify(table_of({"a": curve_of()}), forecast=days)


def test_classify_without_a_forecast_compiles_none_of_it(tmp_path):
    table_of({"a": curve_of()}).to_csv(tmp_path / "in.csv", index=False)
    script = """
import sys, broker, broker.classifier.forecaster as own
for days in (None, 3):
    broker.classify(sys.argv[1], forecast=days)
    assert bool(own.mixed.signatures) == bool(days)
"""
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "in.csv"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_real_ztf_supernovae_five_days_after_their_second_detection(data, forecaster):
    objects = Datasets(data).ztf.validation
    misses = forecasts.misses_of(forecaster, objects, ages=[5])
    soon = misses.ahead(forecasts.THREE_DAYS)
    assert len(soon) > 0.35 * len(objects) and len(misses.dates) > 0.75 * len(objects)
    assert forecasts.median_miss(soon) < 0.09 < 0.18 < forecasts.median_miss(soon, "baseline")
    assert forecasts.median_miss(misses.dates) < 2
    assert forecasts.median_miss(misses.dates, "brightest") < 2.7
    for rows in (soon, misses.ahead((7, 10)), misses.dates):
        assert 0.61 < forecasts.share_inside(rows) < 0.76
