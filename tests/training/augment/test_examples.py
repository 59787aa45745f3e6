import numpy as np
import pytest

from broker.classifier.classes import CLASSES
from broker.classifier.live import LiveRecipe
from broker.context.record import Context
from broker.training.augment.examples import Plan, draw
from broker.training.augment.relocate import Move, Source, at_own_times
from broker.training.augment.simulate import PlasticcSimulator
from broker.training.data.samples import Labelled
from tests.support import curve_of


def test_a_moved_object_is_stretched_and_dimmed_and_never_less_noisy():
    curve = curve_of(40)
    source = Source.of(Labelled("1", "Ia", curve, Context(redshift=0.1), 0.1))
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
