"""What the default models make of an object's first alert and first night."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from broker.base import resources
from broker.classifier.model import Model
from broker.classifier.questions import Question
from broker.context.record import Context
from broker.photometry.bands import BY_NAME
from broker.photometry.curve import LightCurve
from broker.photometry.units import njy_per_count
from tests.support import ROOT, curve_of

ON_THE_ECLIPTIC, FAR_FROM_IT = {"ra": 180.0, "dec": 0.0}, {"ra": 180.0, "dec": 55.0}
A_GALAXY = {"nearest_arcsec": 2.0, "star_score": 0.02, "nearest_r_mag": 19.0}
A_STAR = {"nearest_arcsec": 0.1, "star_score": 0.99, "nearest_r_mag": 16.5}
NOTHING_NEAR = {"nearest_arcsec": 14.0, "star_score": 0.5, "nearest_r_mag": 21.0}


def seen_at(seconds, band, magnitude, snr=15):
    count, flux = len(seconds), float(njy_per_count(magnitude))
    mjd, wavelength = 61_000 + np.array(seconds) / 86_400, BY_NAME[band].wavelength_aa
    return LightCurve.of(mjd, *np.outer([wavelength, flux, flux / snr, 1], np.ones(count)))


def after_a_limit(curve):
    limit = LightCurve.of([curve.mjd[0] - 2], curve.wavelength_aa[:1], [0], [5e3], [False])
    return curve.merged(limit)


@pytest.mark.parametrize(
    ("facts", "kinds"),
    [
        (A_GALAXY | FAR_FROM_IT, [None]),
        (A_STAR | FAR_FROM_IT, ["star", "artefact"]),
        (NOTHING_NEAR | ON_THE_ECLIPTIC, ["asteroid"]),
    ],
)
def test_a_first_alert_is_judged_by_where_it_lies(classifier, facts, kinds):
    answer = classifier.classify(after_a_limit(seen_at([0], "ztfr", 19.3, 9)), Context(**facts))
    assert answer.status == "classified" and answer.other_kind in kinds
    assert (answer.supernova_probability > 0.5) == (kinds == [None])


@pytest.mark.parametrize(("band", "magnitude"), [("ztfr", 19.0), ("lsstr", 22.0)])
def test_two_detections_43_seconds_apart_on_the_ecliptic_are_an_asteroid(
    classifier, band, magnitude
):
    place = Context(**ON_THE_ECLIPTIC)
    at_once, hours_apart = (
        classifier.classify(seen_at([0, seconds], band, magnitude), place)
        for seconds in (43, 7_200)
    )
    assert at_once.other_kind == "asteroid" and at_once.supernova_probability < 0.5
    assert hours_apart.kinds["asteroid"] < at_once.kinds["asteroid"] / 2


def test_a_fifth_of_a_bright_template_for_some_minutes_is_no_supernova(classifier):
    curve = seen_at([0, 600, 1_000], "lsstz", 19.5, snr=80)
    on_a_star, on_a_faint_host = (
        classifier.classify(curve, Context(template_z_njy=njy, template_flux_njy=njy))
        for njy in curve.flux_njy[0] * np.array([5, 0.1])
    )
    assert on_a_star.supernova_probability < 0.2 < 0.5 < on_a_faint_host.supernova_probability


def test_a_change_of_sign_is_no_supernova(classifier):
    curve = seen_at([0, 1_800], "lssti", 23.0, snr=5.5)
    flipped = replace(curve, flux_njy=curve.flux_njy * [1, -1])
    assert classifier.classify(flipped).supernova_probability < 0.2


def test_one_detection_without_context_never_earns_a_sure_class(plasticc, classifier):
    answers = classifier.classify_all([Question(i.curve.detections()[:1]) for i in plasticc])
    assert max(a.top_probability for a in answers if a.top_class not in (None, "other")) < 0.8


def test_a_model_of_an_earlier_release_still_waits_for_a_second_detection():
    model = Model(ROOT / "tests/released/0.3.0/model")
    statuses = [model.classify(curve_of(n)).status for n in (1, 2)]
    assert statuses == ["too_few_detections", "classified"]


def test_only_a_card_that_asks_for_it_is_discounted_for_few_bands(tmp_path):
    folder = shutil.copytree(resources.MODELS / "lsst", tmp_path / "kept")
    card = json.loads((folder / "model.json").read_text())
    assert card["few_bands_weight"] == 1
    (folder / "model.json").write_text(json.dumps(card | {"few_bands_weight": 0.75}))
    many, few = curve_of(), curve_of(bands=curve_of().wavelength_aa[:2])
    models = Model("lsst"), Model(folder)
    assert len({model.classify(many).top_probability for model in models}) == 1
    assert models[0].classify(few).top_probability > models[1].classify(few).top_probability
