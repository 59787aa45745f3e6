"""The default models on real light curves and packets, and on those altered to trip them."""

import numpy as np
import pytest

import broker
from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.photometry.cleaning import clean
from broker.training.build import on_the_sky
from broker.training.data.datasets import Datasets
from broker.training.data.real_sky import read_set
from tests.support import ROOT


def packet_answer(classifier, path, name=None):
    alerts = Decoder(Schemas()).decode(path.read_bytes())
    return [classifier.classify(a.curve, a.context) for a in alerts if name in (None, a.object_id)]


def test_forced_points_that_ztf_warns_of_leave_a_ia_a_ia(data, classifier):
    for name in ("input", "control"):
        (answer,) = packet_answer(classifier, data / f"cases/forced-procstatus/{name}.avro")
        assert answer.top_class == "Ia"


def test_a_bogus_alert_on_an_old_star_is_no_supernova(data, classifier):
    files = [f for f in (data / "alerts/ztf").glob("*.avro") if b"ZTF19abbpaqb" in f.read_bytes()]
    (answer,) = packet_answer(classifier, files[0], "ZTF19abbpaqb")
    assert (answer.top_class, answer.other_kind) == ("other", "artefact")
    assert "score is 0.22" in answer.reason and "2.9 years before" in answer.reason


def test_a_ia_with_its_light_in_the_template_stays_a_ia(data):
    found = broker.classify(data / "cases/light-in-template/input.csv.gz", flux_unit="nJy")
    assert (found["top_class"] == "Ia").mean() >= 0.8


def test_dwarf_novae_are_cataclysmic_variables(data):
    found = broker.classify(data / "cases/dwarf-nova/input.csv.gz", flux_unit="nJy")
    assert found[["top_class", "other_kind"]].to_numpy().tolist() == [["other", "CV"]] * 40


@pytest.fixture(scope="module")
def rubin(data):
    return {item.object_id: item for item in read_set(data / "sky", "rubin")}


def test_rubins_quasars_and_stars_have_their_labels(rubin):
    labels = [item.label for item in rubin.values()]
    assert (labels.count("AGN"), labels.count("star")) == (41, 8)


def test_the_fit_of_a_deep_field_has_no_peak_where_nothing_was_observed(rubin, classifier):
    curve = rubin["170028513894596704"].curve
    fit = classifier.default.prepare(curve).fit
    gap = fit.mean(np.arange(61_062.0, 61_088.0), np.unique(curve.wavelength_aa))
    assert len(clean(curve).curve) < len(curve) / 10
    assert gap.max() < 1.5 * clean(curve).curve.flux_njy.max()


def test_the_one_confirmed_ia_of_rubin_survives_its_wild_point(rubin, classifier):
    curve = rubin["170019717277810735"].curve
    assert curve.flux_njy.min() < 0 < clean(curve).curve.flux_njy.min()
    assert classifier.classify(curve).top_class == "Ia"


@pytest.mark.slow
def test_the_scores_in_the_manual_are_what_the_shipped_models_earn(data):
    for (name, _), scores in on_the_sky(ROOT / "models", Datasets(data)).items():
        page = (ROOT / f"docs/models/{name}.md").read_text().split("<!-- /sky -->")[0]
        rows = [[cell.strip() for cell in line.split("|")] for line in page.splitlines()]
        stated = {row[1]: row[2] for row in rows if len(row) > 3}
        for score in scores:
            assert score.value == pytest.approx(float(stated[score.name]), abs=0.012), score.name
