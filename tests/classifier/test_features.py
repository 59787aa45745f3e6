import math
from typing import NamedTuple

import pytest

from broker.classifier import features
from broker.classifier.format_1 import FORMAT_1_FEATURES
from broker.classifier.live import LiveRecipe
from broker.context.record import Context
from broker.gp.compiled import CompiledFit
from tests.support import curve_of


def scalars(names):
    recipe = LiveRecipe(features=tuple(names))
    return recipe.prepare(curve_of(), Context(redshift=0.15), CompiledFit).scalars.tolist()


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
