from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from broker.base.errors import FluxbrokerError
from broker.classifier.model import Model, model_folder
from broker.training import shipped
from broker.training.augment.examples import whole
from broker.training.fit import live
from broker.training.fit.fitting import Judge, Lesson, class_losses, fit
from broker.training.fit.outputs import outputs_of
from broker.training.fit.run import Run
from broker.training.fit.schedule import Schedule


@pytest.fixture(scope="module")
def batch(plasticc):
    model = Model("lsst")
    return whole(plasticc[::8], model.card.recipe, model.classes)


def test_litert_serves_what_keras_computes_from_the_shipped_weights(batch):
    model, logits, n_served = Model("lsst"), [], len(shipped.SERVED_OUTPUTS)
    for start in live.starts_from(model_folder("lsst")):
        network = live.new_network(vars(batch), len(shipped.OUTPUTS), 0, model.card.recipe.features)
        network.set_weights(start.weights)
        logits.append(outputs_of(network, batch)[:, :n_served])
    served = model.networks[True](batch.images, batch.scalars)[:, :n_served]
    scaled = np.mean(logits, axis=0) / model.card.training["temperature"]
    offsets = np.median(
        np.log(served / served[:, :1]) - (scaled - scaled[:, :1]), axis=0
    )  # the prior's
    np.testing.assert_allclose(
        served, softmax(scaled + offsets, axis=1), atol=0.01
    )  # the weights are float16


@pytest.mark.parametrize(("optimiser", "shape"), [("adam", "constant"), ("muon", "cosine")])
def test_an_interrupted_fit_resumes_to_the_same_weights(batch, tmp_path, optimiser, shape):
    schedule, rounds = Schedule(9, 1e-3, 16, optimiser, shape=shape, rounds=3), []

    def loss_of(_):
        rounds.append(None)
        if len(rounds) == 2:
            raise KeyboardInterrupt
        return -len(rounds)

    def train(judge=None, checkpoint=None):
        network = live.new_network(vars(batch), 7, 0)
        fit(network, Lesson([vars(batch)], class_losses, schedule, 0, judge), checkpoint)
        return network.get_weights()

    with pytest.raises(KeyboardInterrupt):
        train(Judge(loss_of), tmp_path / "checkpoint")
    resumed = train(Judge(loss_of), tmp_path / "checkpoint")
    assert len(rounds) == 4
    for ours, uninterrupted in zip(resumed, train(), strict=True):
        np.testing.assert_allclose(ours, uninterrupted, atol=1e-6)  # a step is 1,000 times that


@pytest.mark.parametrize("broken", ["an example", "the validation loss"])
def test_a_loss_that_is_no_number_is_an_error_and_leaves_no_checkpoint(batch, tmp_path, broken):
    scalars, judge = batch.scalars.copy(), Judge(lambda _: np.nan)
    if broken == "an example":
        scalars[3], judge = np.nan, None
    examples = [vars(replace(batch, scalars=scalars)[:16])]
    lesson = Lesson(examples, class_losses, Schedule(2, 1e-3, 16), 0, judge)
    with pytest.raises(FluxbrokerError, match="no longer a finite number by step 2"):
        fit(live.new_network(examples[0], 7, 0), lesson, tmp_path / "checkpoint")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("factor", [1, 3, 7, 10])
def test_a_shortened_schedule_keeps_the_product_of_rate_and_steps(factor):
    short = Schedule(45_000, 1e-5).shortened(factor)
    assert short.steps == round(45_000 / factor)
    assert short.steps * short.rate == pytest.approx(0.45, rel=1e-3)


def test_training_goes_on_from_the_shipped_weights_and_says_so(batch, tmp_path):
    start, run = live.starts_from(model_folder("lsst"))[1], Run(tmp_path, command="the command")
    training = live.LiveTraining(
        name="lsst",
        run=run,
        recipe=shipped.RECIPE,
        mix=shipped.MIX,
        examples=[vars(batch)],
        objects={"plasticc": 5},
        validation=batch,
        schedule=live.schedule(2, 1e-6, batch_size=16),
    )
    network, (*earlier, stage) = training.member(1, start)
    changes = [
        np.abs(a - b).max() for a, b in zip(network.get_weights(), start.weights, strict=True)
    ]
    assert 0 < max(changes) < 1e-4
    assert earlier == Model("lsst").card.stages and earlier
    assert stage.start.startswith("network 1 of lsst/weights.npz, sha256 ")
    assert (stage.command, stage.data) == ("the command", {"plasticc": 5, "examples": len(batch)})
