from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import default_tree
from broker.classifier.model import Model, model_folder
from broker.training import shipped
from broker.training.augment.examples import whole
from broker.training.fit import estimates, live
from broker.training.fit.fitting import Judge, Lesson, class_losses, fit
from broker.training.fit.outputs import outputs_of
from broker.training.fit.run import Run
from broker.training.fit.schedule import Schedule
from broker.training.fit.starts import Start
from broker.training.fit.teacher import TEACHERS_SHARE, Teacher


@pytest.fixture(scope="module")
def batch(plasticc):
    model = Model("lsst")
    return whole(plasticc[::8], model.card.recipe, model.classes)


def test_litert_serves_what_keras_computes_from_the_shipped_weights(batch):
    model, start = Model("lsst"), Start.of(model_folder("lsst"))
    n_served, recipe = len(model.card.output_shares), model.card.recipe
    batch = batch[~live.on_first_night(batch.scalars, recipe)]
    network = live.new_network(vars(batch), n_served + 1, 0, recipe.features)
    network.set_weights(start.weights)
    served = model.networks[True](batch.images, batch.scalars)[:, :n_served]
    scaled = outputs_of(network, batch)[:, :n_served] / model.card.training["temperature"]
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


def training_on(batch, folder, mix, **more):
    return live.LiveTraining(
        name="lsst",
        run=Run(folder, command="the command"),
        recipe=shipped.RECIPE,
        mix=mix,
        examples=[vars(batch)],
        objects={"plasticc": 5},
        validation=batch,
        schedule=live.schedule(2, 1e-6, batch_size=16),
        **more,
    )


def test_training_goes_on_from_the_shipped_weights_and_says_so(batch, tmp_path):
    start = Start.of(model_folder("lsst"))
    network, (*earlier, stage) = training_on(batch, tmp_path, shipped.MIX).train(start)
    changes = [
        np.abs(a - b).max() for a, b in zip(network.get_weights(), start.weights, strict=True)
    ]
    assert 0 < max(changes) < 1e-4
    assert earlier == Model("lsst").card.stages and earlier
    assert stage.start.startswith("lsst/weights.npz, sha256 ")
    assert (stage.command, stage.data) == ("the command", {"plasticc": 5, "examples": len(batch)})


def test_new_features_and_outputs_leave_what_a_start_had_learnt(batch):
    start = Start.of(model_folder("lsst"))
    n_logits = len(start.outputs) - len(estimates.TERMS)
    before = live.new_network(vars(batch), n_logits, 0, start.features)
    before.set_weights(start.weights)

    luck = np.random.default_rng(0).normal(size=(len(batch), 1)).astype(np.float32)
    wider = replace(batch, scalars=np.hstack([luck, batch.scalars[:, ::-1]]))
    features = ["luck", *start.features[::-1]]
    after = live.new_network(vars(wider), n_logits + 1, 1, features)
    start.pass_to(after, features, ["comet", *start.outputs])
    np.testing.assert_allclose(
        outputs_of(after, wider)[:, 1:], outputs_of(before, batch), atol=1e-3
    )


def test_the_first_night_is_answered_under_its_own_mix_and_no_other_night_is(plasticc, tmp_path):
    mix, junky = {"Ia": 0.5, "other": 0.5}, {"Ia": 0.1, "other": 0.9}
    starts = [replace(item, curve=item.curve.detections()[:1]) for item in plasticc[::8]]
    batch = whole([*starts, *plasticc[::8]], shipped.RECIPE, list(mix))
    trained, odds = training_on(batch, tmp_path, mix).train(None), []
    last_layer = trained.network.layers[-1]  # its logits of 0 say nothing, whatever the temperature
    last_layer.set_weights([np.zeros_like(array) for array in last_layer.get_weights()])
    for first_night_mix in (mix, junky):
        training_on(batch, tmp_path, mix, first_night_mix=first_night_mix).write(
            tmp_path,
            trained,
            tree=default_tree().for_labels(mix),
            prior=mix,
            description="",
            data={},
        )
        ia, other = Model(tmp_path).networks[False](batch.images, batch.scalars).T
        odds.append(other / ia)
    is_first = live.on_first_night(batch.scalars, shipped.RECIPE)
    assert 0.4 < is_first.mean() < 0.6
    np.testing.assert_allclose(odds[1] / odds[0], np.where(is_first, 9, 1), rtol=1e-4)


def test_a_teacher_gives_its_own_answers_but_only_for_well_observed_examples(plasticc):
    model = Model("lsst")
    ias = [item for item in plasticc if item.label == "Ia" and item.curve.detected.sum() > 20]
    starts = [replace(item, curve=item.curve.detections()[:2]) for item in ias]
    batch = whole([*ias, *starts], shipped.RECIPE, shipped.OUTPUTS)
    as_assumed = 1e6 * np.array([*model.card.output_shares.values(), shipped.STRANGE_SHARE])
    taught = Teacher(model_folder("lsst"), shipped.STRANGE_SHARE).taught(
        vars(batch), shipped.RECIPE.features, shipped.OUTPUTS, as_assumed
    )
    is_asked = taught.any(axis=1)
    assert is_asked[: len(ias)].mean() > 0.5 and not is_asked[len(ias) :].any()
    served = model.networks[True](batch.images, batch.scalars)[:, : len(shipped.SERVED_OUTPUTS)]
    np.testing.assert_allclose(taught[is_asked, :-1], TEACHERS_SHARE * served[is_asked], atol=0.02)
