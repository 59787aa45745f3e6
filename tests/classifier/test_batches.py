from dataclasses import replace

import numpy as np
import pytest

from broker.classifier.answer import Status
from broker.classifier.choice import ROWS_AT_ONCE, default_recipe
from broker.classifier.paper import PLASTICC_RECIPE
from broker.classifier.questions import Question, Questions
from broker.context.record import Context
from broker.photometry.bands import ZTF_AA
from tests.support import curve_of

CONTEXTS = [
    Context(),
    Context(10.0, -20.0, redshift=0.1, mwebv=0.05),
    Context(redshift=0.3, redshift_source="Fink", redshift_kind="photometric", redshift_err=0.1),
    Context(known_kind="star", nearest_arcsec=0.2, star_score=0.9, n_times_seen=40),
    Context(real_bogus=0.1, template_flux_njy=1e4),
]
SHALLOW = curve_of(bands=ZTF_AA).with_fluxes(100 * curve_of().flux_njy, np.full(24, 1e4))
ODD_CURVES = [
    SHALLOW,
    curve_of(60, bands=np.linspace(3_000, 9_000, 60)),
    replace(curve_of(), flagged=np.ones(24, bool)),
    replace(curve_of(), flux_njy=-curve_of().flux_njy),
]
# More than one part, with curves that cannot be fitted at each end and in between.
CURVES = [curve_of(n % 25, seed=n) for n in range(ROWS_AT_ONCE + 23)]
CURVES[40:40] = ODD_CURVES
QUESTIONS = [Question(curve, CONTEXTS[i % len(CONTEXTS)]) for i, curve in enumerate(CURVES)]


def numbers(inputs):
    if isinstance(inputs, Status):
        return inputs
    scalars = np.trim_zeros(inputs.scalars, "b")  # the paper's network may be given none
    return inputs.image.tobytes(), scalars.tobytes(), inputs.fit.hyperparameters, inputs.used


@pytest.mark.parametrize("recipe", [default_recipe(), PLASTICC_RECIPE], ids=["live", "paper"])
def test_inputs_made_together_are_to_the_bit_those_made_alone(recipe):
    together = recipe.prepare(Questions.of(QUESTIONS))
    alone = [recipe.prepare(Questions.of([question]))[0] for question in QUESTIONS]
    assert [numbers(together[row]) for row in range(len(alone))] == list(map(numbers, alone))
    assert {Status.CLASSIFIED, Status.TOO_FEW_DETECTIONS} < set(together.statuses)


def test_an_answer_does_not_depend_on_its_batch(classifier):
    together = classifier.classify_all(QUESTIONS)
    assert together == [classifier.classify(*question) for question in QUESTIONS]
    assert {answer.model for answer in together} == {"lsst", "ztf"}
    assert classifier.classify_all([]) == []
