import numpy as np
import pytest

from broker.classifier.card import Card
from broker.classifier.model import model_folder
from broker.training.data.datasets import Datasets
from broker.training.fit import networks
from broker.training.fit.run import Run
from broker.training.paper import few_labels, models


def test_the_network_is_about_the_papers_size():
    blocks = networks.paper_blocks(models.IMAGE_SHAPE)
    network = networks.stacked(blocks, networks.paper_head(blocks.output_shape[1], 0, 3))
    size = sum(np.prod(weight.shape) for weight in network.trainable_weights)
    assert size == pytest.approx(536_003, rel=0.02)


def test_the_shipped_networks_had_the_papers_product_of_rate_and_steps():
    stages = Card.read(model_folder("paper")).stages
    assert stages[:1] == Card.read(model_folder("catalog")).stages
    products = [stage.schedule["rate"] * stage.schedule["steps"] for stage in stages]
    assert products == pytest.approx([45_000 * 1e-5, 52_500 * 1e-4, 52_500 * 1e-4])


def test_with_25_of_atlass_objects_the_default_model_is_a_better_start_than_none(data, tmp_path):
    pool, _ = few_labels.atlas_objects(Datasets(data))
    labelled = few_labels.some_of(pool, 25, seed=0)
    assert min(sum(i.label == label for i in labelled) for label in few_labels.CLASSES) >= 2
    others = [item for item in pool if item not in labelled]
    (afresh, _), (transferred, _) = (
        few_labels.taught_scores(labelled, others, Run(tmp_path, scale=0.1), 0, afresh=how)
        for how in (True, False)
    )
    assert transferred > afresh + 0.05
