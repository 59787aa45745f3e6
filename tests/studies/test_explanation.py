import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

import broker
from broker.base.resources import MODELS
from broker.classifier.card import Card
from broker.classifier.model import Model
from broker.classifier.questions import Question
from broker.context.record import Context
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve
from broker.studies import wording
from broker.studies.explanation import NO_REFERENCES, ONLY_DIMMED, OTHER_MODEL, Explainer
from broker.studies.references import FILE_NAME, References
from broker.studies.withholding import MOST_NIGHTS, night_numbers
from broker.tables.grouping import CurveReader
from broker.tables.plain import frame_of
from broker.training.data.splits import in_ztf_test_split
from broker.training.references import threshold
from broker.training.score.studies import named_and_other_effects
from tests.support import alerts_of, curve_of, fluxbroker, store

EVEN = dict.fromkeys(("Ia", "Ibc", "II", "SLSN-I", "other"), 1)


@pytest.fixture(scope="module")
def explainer():
    return Explainer()


def test_each_row_is_what_classify_says_without_that_part():
    points = frame_of([("a", curve_of(12))])
    found = broker.explain(points, redshift=0.1)
    column = f"p_{found.answer.top_class}"

    def without(rows, redshift=0.1):
        return pytest.approx(broker.classify(points[~rows], redshift=redshift)[column][0])

    night = found.nights.iloc[5]
    assert len(found.nights) == 12
    assert night["probability"] == without(points["mjd"] == night["first_mjd"])
    assert found.bands.set_index("band")["probability"]["lsstr"] == without(
        points["band"] == "lsstr"
    )
    assert found.facts["group"].tolist() == ["Host and redshift"]
    assert found.facts["probability"][0] == without(points["mjd"] < 0, redshift=None)
    is_weaker = found.nights["probability"] < found.answer.top_probability
    assert (found.nights["effect"] > 0).tolist() == is_weaker.tolist()


def test_the_named_nights_matter_more_than_as_many_others(classifier, plasticc):
    rng = np.random.default_rng(0)
    questions = [Question(item.curve, item.context) for item in plasticc if item.label != "other"]
    pairs = (named_and_other_effects(classifier, one, rng) for one in questions[::25])
    named, others = np.array(list(filter(None, pairs))).T
    assert len(named) > 15 and np.mean(named > others) > 0.85
    assert np.median(named) > 2 * np.median(others)


@pytest.mark.parametrize(
    ("magnitudes", "word"),
    [
        ([19.0, 18.6, 18.3], "rising"),
        ([18.0, 18.2, 18.5], "fading"),
        ([18.0, 18.02, 18.03], "flat"),
        ([18.5, 18.0, 18.4], "peaking"),
        ([23.0, 23.1, 23.05], ""),  # too noisy to be called flat
    ],
)
def test_a_bands_points_get_the_word_that_fits(magnitudes, word):
    flux = 10 ** (0.4 * (31.4 - np.array(magnitudes)))
    points = LightCurve.of([0, 5, 10], [6173.23] * 3, flux, [400] * 3, [True] * 3)
    assert wording._trend(points) == word


@given(st.lists(st.floats(0, 30), min_size=1, max_size=40))
def test_a_night_is_under_half_a_day_long_and_the_next_starts_after_that(times):
    mjd = np.sort(times)
    nights = pd.Series(mjd).groupby(night_numbers(mjd))
    assert list(nights.groups) == list(range(nights.ngroups))
    assert (nights.max() < nights.min() + 0.5).all()
    assert (nights.min().to_numpy()[1:] >= nights.min().to_numpy()[:-1] + 0.5).all()


@pytest.mark.parametrize("n_points", [0, 1, 2, 3, 700])
def test_any_light_curve_is_explained_and_drawn(n_points, explainer):
    mjd = 60_000 + 1.1 * np.arange(n_points)
    flux = 5e3 + 3e3 * np.sin(mjd)
    curve = LightCurve.of(mjd, np.resize(LSST_AA[1:3], n_points), flux, flux * 0 + 99, flux > 0)
    found = explainer.of("a", Question(curve))
    found.plot().draw_without_rendering()
    if found.answer.top_class is None:
        assert "not classified" in found.summary and found.not_ruled_out is None
    else:
        assert found.nights["n_nights"].sum() == n_points and len(found.nights) <= MOST_NIGHTS
        assert np.isfinite(found.nights["effect"]).all()


def test_years_of_non_detections_leave_each_night_of_the_event_its_own_row(explainer):
    mjd = 59_000 + 3.0 * np.arange(300)
    quiet = LightCurve.of(mjd, [6173.23] * 300, np.zeros(300), [100] * 300, [False] * 300)
    found = explainer.of("a", Question(quiet.merged(curve_of())))
    assert found.nights["n_nights"].tolist() == [300] + [1] * 24


def test_a_veto_is_named_and_a_star_has_no_similar_supernovae(explainer):
    context = Context(known_kind="star", known_as="RRAB in VSX")
    flux = 5e3 * np.sin(np.arange(40.0))
    curve = LightCurve.of(6e4 + 3 * np.arange(40), [6173.23] * 40, flux, [99] * 40, [True] * 40)
    found = explainer.of("a", Question(curve, context))
    assert "RRAB in VSX" in found.summary and found.similar.empty
    assert found.not_ruled_out[0] == "other"


def test_nothing_is_ruled_out_for_a_source_that_has_only_dimmed(explainer):
    curve = curve_of()
    dimmed = curve.with_fluxes(-np.abs(curve.flux_njy), curve.flux_err_njy)
    found = explainer.of("a", Question(dimmed, Context(known_kind="AGN")))
    assert found.answer.top_class == "other"
    assert found.not_ruled_out is None and found.notes == [ONLY_DIMMED]


def test_the_shipped_references_are_the_shipped_models_and_hold_no_test_object():
    references = References.read(MODELS / "lsst" / FILE_NAME)
    assert references.versions.tolist() == [Model(name).version for name in ("lsst", "ztf")]
    of_ztf = [name for name in references.names if name.startswith("ZTF")]
    assert len(of_ztf) > 4_000 and not any(map(in_ztf_test_split, of_ztf))


def test_real_supernovae_are_like_others_of_their_type_and_seldom_ruled_out(explainer, data):
    types = pd.read_csv(data / "surveys/ztf_metadata.csv", index_col="object_id")["label"]
    some = (
        types[~types.index.map(in_ztf_test_split).to_numpy(bool)]
        .groupby(types)
        .sample(20, random_state=0)
    )
    some = some[some.isin(["Ia", "II"])]
    points = pd.read_csv(data / "surveys/ztf_lightcurves.csv.xz")
    curves = CurveReader(points[points["object_id"].isin(some.index)])
    found = {name: explainer.of(name, Question(curve)) for name, curve in curves}
    assert sum(some[name] in one.not_ruled_out for name, one in found.items()) >= 32
    assert np.mean([len(one.not_ruled_out) for one in found.values()]) < 3  # of five
    similar = pd.concat(
        {some[name] + name: one.similar for name, one in found.items() if len(one.similar)}
    )
    assert np.mean(similar["type"].str[:2] == similar.index.get_level_values(0).str[:2]) > 0.7


def test_a_threshold_keeps_nine_in_ten_with_the_stated_confidence():
    assert np.isnan(threshold(np.linspace(0, 1, 15)))
    for count in (16, 50, 700):
        rank = threshold(np.arange(1.0, count + 1))
        # The share that lies below the value of that rank has a beta distribution.
        assert beta.cdf(0.1, rank, count + 1 - rank) >= 0.8 > beta.cdf(0.1, rank + 1, count - rank)


def test_a_prior_changes_the_answer_but_not_the_references(explainer):
    question = Question(curve_of(8))
    usual, even = explainer.of("a", question), Explainer(prior=EVEN).of("a", question)
    assert usual.answer.probabilities != even.answer.probabilities and not even.notes
    pd.testing.assert_frame_equal(usual.similar, even.similar)
    assert even.answer.top_class in even.not_ruled_out


@pytest.mark.parametrize("model", ["paper", "changed"])
def test_a_model_without_references_of_its_own_says_so(model, tmp_path):
    if model == "changed":
        model = shutil.copytree(MODELS / "lsst", tmp_path / "lsst")
        Card.read(model).model_copy(update={"few_bands_weight": 0.123}).write(model)
    found = Explainer(model).of("a", Question(curve_of()))
    assert found.notes == [NO_REFERENCES] and found.not_ruled_out is None and found.similar.empty
    assert len(found.nights) == 24


def test_a_stored_object_and_its_file_get_one_explanation(pipeline, client, tmp_path):
    store(pipeline, alerts_of(curve_of(), "7", redshift=0.1)[-1:])
    client.photometry("7").to_csv(tmp_path / "7.csv", index=False)
    found = broker.explain(7, client=client)
    assert found.answer.probabilities == pytest.approx(client.look_up("7").facts["probabilities"])
    stored, from_file = (
        fluxbroker("explain", name, settings=pipeline.settings, cwd=tmp_path).stdout
        for name in ("7", "7.csv")
    )
    assert stored == from_file and found.summary in stored and found.similar["name"][0] in stored
    assert (tmp_path / "7-why.png").exists() and not found.notes
    assert broker.explain(7, client=client, prior=EVEN).notes == [OTHER_MODEL]


def test_a_table_of_several_needs_an_id():
    points = frame_of([("a", curve_of(5)), ("b", curve_of(6))])
    assert len(broker.explain(points, object_id="b").nights) == 6
    with pytest.raises(broker.FluxbrokerError, match="there are 2 objects"):
        broker.explain(points)
    with pytest.raises(broker.FluxbrokerError, match="no object c"):
        broker.explain(points, object_id="c")
