import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker import FluxbrokerError
from broker.classifier.classes import default_tree
from broker.studies.purity import Target, estimated_mix, most_probable


@given(st.lists(st.floats(0, 1), max_size=30), st.floats(0.01, 0.99))
def test_the_set_is_pure_enough_and_no_larger_one_is(values, purity):
    probabilities = pd.Series(values, dtype=float)
    chosen = probabilities[most_probable(probabilities, purity)]
    assert chosen.empty or chosen.mean() >= purity - 1e-12
    assert chosen.tolist() == sorted(values, reverse=True)[: len(chosen)]
    if len(chosen) < len(values):
        assert probabilities.nlargest(len(chosen) + 1).mean() < purity + 1e-12


def test_a_wrong_prior_breaks_the_promise_and_the_estimated_mix_keeps_it():
    rng, assumed, true_mix = np.random.default_rng(0), np.array([0.8, 0.2]), np.array([0.2, 0.8])
    labels = rng.choice(2, 20_000, p=true_mix)
    measured = rng.normal(2.5 * labels)
    likelihoods = np.exp(-0.5 * (measured[:, None] - [0, 2.5]) ** 2)

    def under(mix):
        return likelihoods * mix / (likelihoods @ mix)[:, None]

    def true_purity(mix):
        return np.mean(labels[most_probable(pd.Series(under(mix)[:, 0]), 0.9)] == 0)

    mix = estimated_mix(under(assumed), assumed)
    assert mix == pytest.approx(true_mix, abs=0.01)
    assert true_purity(assumed) < 0.7
    assert true_purity(mix) == pytest.approx(0.9, abs=0.02)


def test_one_object_cannot_confirm_itself():
    prior = np.array([0.5, 0.5])
    assert estimated_mix(np.array([[0.7, 0.3]]), prior) == pytest.approx(prior, abs=0.03)


def test_a_class_includes_its_subtypes_and_an_unknown_one_is_refused():
    tree = default_tree()
    assert Target.named("sn ia", tree) == ("Ia", ["p_Ia", "p_Iax", "p_Ia-91bg"])
    assert Target.named("Iax", tree).columns == ["p_Iax"]
    assert Target.named("tde", tree).columns == ["kind_TDE"]
    assert "p_other" not in Target.named("supernova", tree).columns
    with pytest.raises(FluxbrokerError, match="no class 'Ib': try Ia, "):
        Target.named("Ib", tree)
