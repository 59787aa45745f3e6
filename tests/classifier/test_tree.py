import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from broker.classifier.card import Card
from broker.classifier.model import model_folder
from broker.classifier.shares import forecasters_for, vetoed
from broker.classifier.tree import Class, Kind, Tree
from broker.training.kinds import TREE
from broker.training.shipped import SERVED_OUTPUTS


def shares_of(**given):
    rest = (1 - sum(given.values())) / (len(SERVED_OUTPUTS) - len(given))
    return dict.fromkeys(SERVED_OUTPUTS, rest) | given


@pytest.mark.parametrize("name", ["lsst", "ztf"])
def test_the_shipped_cards_have_the_tree_that_training_writes(name):
    assert Card.read(model_folder(name)).tree == TREE


def test_a_kind_is_a_part_of_its_class():
    classes = TREE.by_class(shares_of(II=0.2, IIn=0.3, TDE=0.5))
    assert (classes["II"], classes["other"]) == (0.5, 0.5)


def test_a_users_class_is_a_supernova_unless_its_name_says_otherwise():
    tree = TREE.for_labels(["blue", "agn", "IIn", "Other"])
    assert tree.supernova_classes == ["blue", "IIn"] and not tree.kind_names


def test_no_name_stands_twice():
    twice = Class(name="II", is_supernova=True, kinds=(Kind(name="ia"),))
    with pytest.raises(ValidationError, match="a name of its own"):
        Tree(classes=(Class(name="Ia", is_supernova=True), twice))


@given(st.lists(st.floats(1e-9, 1), min_size=len(SERVED_OUTPUTS), max_size=len(SERVED_OUTPUTS)))
def test_a_known_star_is_a_star_or_a_cataclysmic_one_as_the_network_divides_them(odds):
    shares = {name: odd / sum(odds) for name, odd in zip(SERVED_OUTPUTS, odds, strict=True)}
    after = vetoed(shares, ("star",), TREE)
    assert sum(after.values()) == pytest.approx(1) and after["star"] + after["CV"] >= 0.98
    assert after["CV"] / after["star"] == pytest.approx(shares["CV"] / shares["star"])


@pytest.mark.parametrize(
    ("shares", "name"),
    [
        (shares_of(Ia=0.2, IIn=0.2, TDE=0.3, AGN=0.3), "supernova"),
        (shares_of(Ia=0.25, TDE=0.3, AGN=0.45), "TDE"),
        (shares_of(kilonova=0.25, CV=0.75), "kilonova"),
        (shares_of(Ia=0.1, TDE=0.1, AGN=0.8), None),
    ],
)
def test_the_likeliest_transient_chooses_the_forecaster(shares, name):
    assert forecasters_for({n: np.array([share]) for n, share in shares.items()}, TREE) == [name]
