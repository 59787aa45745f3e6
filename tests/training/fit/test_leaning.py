import numpy as np
import pytest

from broker.training.fit.leaning import assumed_mix


def test_a_lean_towards_one_class_is_found_and_the_ungrouped_keep_their_share():
    rng = np.random.default_rng(0)
    is_b = rng.random(20_000) < 0.3
    likelihood_ratio = np.exp(2 * rng.normal(2 * is_b, 1) - 2)  # of b to a
    odds = np.column_stack([0.4 + 0 * is_b, 0.1 * likelihood_ratio, 0.5 + 0 * is_b])
    labels = np.where(is_b, "b", "a").tolist()
    found = assumed_mix(odds, labels, {"a": 0.25, "b": 0.25, "c": 0.5}, {"a": ["a"], "b": ["b"]})
    assert found == pytest.approx({"a": 0.4, "b": 0.1, "c": 0.5}, rel=0.05)
