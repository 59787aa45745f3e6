import math
from typing import NamedTuple

import numpy as np
import pytest

from broker.classifier import features
from broker.classifier.features import pace
from broker.classifier.format_1 import FORMAT_1_FEATURES
from broker.classifier.live import LiveRecipe
from broker.classifier.questions import Questions
from broker.context.record import Context
from broker.photometry.curve import LightCurve
from tests.support import curve_of


def scalars(names):
    recipe = LiveRecipe(features=tuple(names))
    return recipe.prepare(Questions.of([(curve_of(), Context(redshift=0.15))])).scalars[0].tolist()


def test_a_recipe_gets_the_features_that_it_names_in_its_own_order():
    assert scalars(["n_bands", "log_redshift", "n_positive"]) == pytest.approx(
        [4 / 3 - 1, math.log(0.5), math.log(25) / 2 - 1]
    )


def test_no_two_features_share_a_name():
    assert len(set(features.NAMES)) == len(features.NAMES)


def test_a_new_feature_changes_nothing_for_a_model_that_does_not_name_it(monkeypatch):
    class New(NamedTuple):
        luck: float

    before = scalars(FORMAT_1_FEATURES)
    monkeypatch.setattr(features, "GROUPS", {lambda _: New(7.0): New} | features.GROUPS)
    assert scalars(FORMAT_1_FEATURES) == before


def pace_of(days, fluxes, wavelengths=None):
    count = len(days)
    curve = LightCurve.of(days, wavelengths or [6e3] * count, fluxes, [10] * count, [1] * count)
    recipe = LiveRecipe(features=pace.Pace._fields)
    values = recipe.prepare(Questions.of([(curve, Context())])).scalars[0]
    return pace.Pace(*(pace.USUAL_RATE * np.sinh(1.5 * values)))


@pytest.mark.parametrize("rate", [-0.5, -0.02, 0.3])
def test_the_pace_of_an_exponential_is_its_rate(rate):
    days = np.arange(0, 7.0, 2)
    found = pace_of(days, 1e5 * np.exp(rate * days))
    assert (found.early_rate, found.latest_rate) == pytest.approx((rate, rate), rel=0.02)
    assert found.onset_rate == found.n_rebounds == 0


def test_a_source_whose_blue_fades_first_is_reddening():
    found = pace_of([0, 0, 3, 3], [1e5, 1e5, 3e4, 1e5], [4.5e3, 8e3] * 2)
    assert found.latest_reddening == pytest.approx(0.4 / math.log(8 / 4.5), rel=0.1)


def test_a_simulations_position_says_nothing():
    def in_the_plane(**facts):
        recipe = LiveRecipe(features=("has_position", "in_the_plane"))
        centre = Context(ra=266.405, dec=-28.936, **facts)
        return recipe.prepare(Questions.of([(curve_of(), centre)])).scalars[0].tolist()

    assert in_the_plane() == pytest.approx([1, 3], abs=0.01)
    assert in_the_plane(simulated=True) == [0, 0]
