from dataclasses import replace

import numpy as np
import pytest

from broker.base.errors import FluxbrokerError
from broker.classifier.live import LiveRecipe
from broker.context.record import Context
from broker.photometry.curve import LightCurve
from broker.training.augment import histories, variables
from broker.training.augment.examples import Plan, draw
from broker.training.augment.futures import FutureSimulator
from broker.training.augment.relocate import Move, Source, at_own_times
from broker.training.augment.simulate import PlasticcSimulator
from broker.training.augment.sky import SkySimulator
from broker.training.data.datasets import Datasets
from broker.training.data.samples import Labelled
from broker.training.kinds import CLASSES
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
    assert (first.scalars[:, 0] == 1).all()  # Galactic objects too


def test_rubin_sends_nothing_but_detections_before_the_second():
    curve = replace(curve_of(8), detected=np.array([0, 0, 1, 0, 1, 0, 1, 0], bool))
    assert histories.as_rubin_sends(curve) == curve[np.array([2, 4, 5, 6, 7])]


def test_a_variable_is_shown_against_its_template():
    total = LightCurve.of([0, 1, 2, 400], [5e3] * 4, [90, 100, 110, 160], [5] * 4, [1] * 4)
    shown = variables.less_template(total[3:], total, template_mjd=1)
    assert (shown.flux_njy.tolist(), shown.detected.tolist()) == ([60], [True])


def test_nothing_but_the_light_curve_and_its_facts_marks_a_class(small_data):
    simulator, rng = SkySimulator(Datasets(small_data), "train"), np.random.default_rng(0)

    def shares(label):
        drawn = list(filter(None, (simulator.draw(label, rng) for _ in range(700))))
        marks = [
            (
                example.context.redshift_source == "user",
                example.context.star_score is not None,
                example.context.redshift_kind == "photometric",
                example.context.template_flux_njy is not None,
                example.context.nearest_g_mag is not None,
                example.context.real_bogus is not None,
                example.context.extendedness is not None,
                np.median(example.curve.flux_err_njy) > 2_000,
            )
            for example in drawn
        ]
        return np.mean(marks, axis=0)

    found = np.array(
        [shares(label) for label in ("Ia", "IIn", "star", "AGN", "kilonova", "artefact")]
    )
    assert found.min() > 0.05 and np.ptp(found, axis=0).max() < 0.15


def test_futures_come_from_the_sources_that_have_the_class_or_are_refused(small_data):
    simulator = FutureSimulator(Datasets(small_data), "validation")
    rng = np.random.default_rng(0)
    origins = {"ztf, varied": 1, "real, in Rubin's cadences": 1}  # ZTF has no kilonovae
    assert len(simulator.draw(20, rng, origins, {"kilonova": 1}).days) == 20
    with pytest.raises(FluxbrokerError, match="has no kilonova"):
        simulator.draw(20, rng, {"ztf, varied": 1}, {"kilonova": 1})
