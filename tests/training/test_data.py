import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from broker.classifier.classes import CLASSES
from broker.classifier.live import LiveRecipe
from broker.photometry.curve import LightCurve
from broker.training.augment.examples import Plan, draw
from broker.training.augment.relocate import Move, Source, at_own_times
from broker.training.augment.simulate import PlasticcSimulator
from broker.training.data import catalog
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled
from broker.training.score import metrics
from tests.support import curve_of


@given(st.integers(0, 10_000), st.integers(3, 6))
def test_the_metrics_are_scikit_learns(seed, n_classes):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(n_classes), rng.integers(n_classes, size=40)])
    odds = rng.integers(1, 5, (len(labels), n_classes))  # with ties
    odds = odds / odds.sum(axis=1, keepdims=True)
    top = odds.argmax(axis=1)
    assert metrics.hand_till_auc(labels, odds) == pytest.approx(
        reference.roc_auc_score(labels, odds, multi_class="ovo")
    )
    assert metrics.macro_f1(labels, odds) == pytest.approx(
        reference.f1_score(labels, top, average="macro")
    )
    assert metrics.balanced_accuracy(labels, odds) == pytest.approx(
        reference.balanced_accuracy_score(labels, top)
    )


def test_the_calibration_error_weights_classes_to_the_prior():
    labels, odds = np.array([0] * 9 + [1]), np.tile([0.75, 0.25], (10, 1))
    errors = [
        metrics.calibration_error(
            metrics.reliability(labels, odds, metrics.weights_for_prior(labels, prior))
        )
        for prior in ([0.75, 0.25], [0.5, 0.5])
    ]
    assert errors == pytest.approx([0, 0.25])


@pytest.mark.parametrize(
    ("types", "label"),
    [
        (["Ia-91T"], "Ia"),
        (["IIb", "II P"], "II"),
        (["Ib/c"], "Ibc"),
        (["Ia", "II"], None),
        (["Candidate"], None),
    ],
)
def test_catalogue_types_go_by_prefix_and_conflicts_are_dropped(types, label):
    found = catalog.label_of({"claimedtype": [{"value": name} for name in types]})
    assert (found and found[0]) == label


def test_catalogue_magnitudes_become_ab_fluxes_without_limits_or_models():
    point = {"time": "50000", "magnitude": "21.4"}
    rows = [
        point | {"band": "r"},
        point | {"band": "I"},
        point | {"band": "g", "upperlimit": True},
        point | {"band": "B", "model": "1"},
    ]
    np.testing.assert_allclose(
        catalog.curve_of({"photometry": rows}).flux_njy, [1e4, 1e4 * 10 ** (-0.4 * 0.45)]
    )


def test_a_flat_stretch_long_after_the_supernova_is_trimmed():
    host = LightCurve.of([60_400, 60_410, 60_420], [5e3] * 3, [5e3] * 3, [100] * 3, [True] * 3)
    assert catalog.trim(curve_of().merged(host)) == curve_of()


def test_no_test_object_is_trained_on_under_any_name(data):
    sets = Datasets(data)
    for split in (sets.catalog, sets.ztf, sets.plasticc, sets.wfd):
        parts = [
            {item.object_id for item in part}
            for part in (split.train, split.validation, split.test)
        ]
        assert len(set.union(*parts)) == sum(map(len, parts))
    assert all(
        int(item.object_id) % 5 for item in (*sets.plasticc.train, *sets.plasticc.validation)
    )

    def names(*groups):
        return {
            name for group in groups for item in group for name in (item.object_id, *item.aliases)
        }

    assert names(*sets.real_for_training).isdisjoint(names(sets.catalog.test, sets.ztf.test))
    assert len(sets.catalog.test) == pytest.approx(len(sets.catalog.train) * 25 / 60, abs=3)


def test_a_moved_object_is_stretched_and_dimmed_and_never_less_noisy():
    curve = curve_of(40)
    source = Source.of(Labelled("1", "Ia", curve, 0.1, 0.1))
    moved = at_own_times(
        source, Move(0.21, 1.1, 0.2, 0.0), np.full(6, 1.0), np.random.default_rng(3)
    )
    assert set((source.peak_mjd + (moved.mjd - source.peak_mjd) / 1.1).round(6)) <= set(
        curve.mjd.round(6)
    )
    assert moved.flux_njy.max() == pytest.approx(0.2 * curve.flux_njy.max(), rel=0.15)
    assert moved.flux_err_njy.min() >= 0.2 * 100


def test_examples_repeat_with_their_seed_and_a_redshift_says_nothing_of_the_class(plasticc):
    plan = Plan(
        LiveRecipe(), CLASSES, [(PlasticcSimulator(plasticc[::6]), dict.fromkeys(CLASSES, 1.0))]
    )
    first, again, other = (draw(plan, 300, seed) for seed in (1, 1, 2))
    assert np.array_equal(first.images, again.images) and not np.array_equal(
        first.images, other.images
    )
    assert np.isfinite(first.images).all() and np.isfinite(first.scalars).all()
    assert (first.scalars[:, 0] == 1).all()  # Galactic objects too; training drops them at random
