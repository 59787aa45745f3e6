import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import broker
from broker.classifier.choice import Classifier
from broker.classifier.classes import default_tree
from broker.context.record import Context
from broker.photometry.bands import ZTF_AA
from broker.tables.plain import photometry_frame
from tests.support import curve_of, fluxbroker

KINDS = ",".join(f"kind_{name}" for name in default_tree().kind_names)
COLUMNS = (
    "object_id,status,top_class,p_Ia,p_Iax,p_Ia-91bg,p_Ibc,p_II,p_SLSN-I,p_other,"
    "model,redshift,redshift_source,n_points,peak_magnitude,other_kind,reason,"
    "redshift_err,redshift_kind,redshift_set_aside,z_estimate,z_estimate_err,"
    "absolute_magnitude,absolute_magnitude_err,absolute_magnitude_basis,unusual,"
    f"{KINDS},release,model_version,prior,catalogs"
)


def table_of(curves):
    return pd.concat([photometry_frame(name, curve) for name, curve in curves.items()])


def test_the_command_writes_a_row_for_each_object(tmp_path, classifier):
    unseen = replace(curve_of(1), detected=np.zeros(1, bool))
    curves = {"170587115523932323": curve_of(), "sparse": unseen, "=1+1": curve_of(9, seed=1)}
    table_of(curves).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "meta.csv").write_text("object_id,redshift\n170587115523932323,0.1\n")
    fluxbroker("classify", "in.csv", "--metadata", "meta.csv", "--output", "out.csv", cwd=tmp_path)
    header, first, second, third = (tmp_path / "out.csv").read_text().splitlines()
    expected = classifier.classify(curve_of(), Context(redshift=0.1, redshift_source="user"))
    assert header == COLUMNS
    assert first.split(",")[:3] == ["170587115523932323", "classified", expected.top_class]
    np.testing.assert_allclose(
        list(map(float, first.split(",")[3:10])), list(expected.probabilities.values())
    )
    assert first.split(",")[10:14] == [expected.model, "0.1", "user", "24"]
    assert float(first.split(",")[14]) == pytest.approx(20.5, abs=0.1)
    assert second.startswith(f"sparse,too_few_detections,,,,,,,,,{expected.model},,,1,")
    assert third.startswith("'=1+1,classified")


def test_units_and_the_order_of_rows_change_nothing():
    njy = table_of({"a": curve_of()})
    scale = 10 ** (0.4 * (31.4 - 27.5))
    counts = njy.assign(flux=njy.flux / scale, flux_err=njy.flux_err / scale, zp=27.5)
    magnitudes = njy.assign(
        mag=31.4 - 2.5 * np.log10(njy.flux), mag_err=2.5 / np.log(10) * njy.flux_err / njy.flux
    ).drop(columns=["flux", "flux_err"])
    for other in (counts, magnitudes, njy.sample(frac=1, random_state=0)):
        pd.testing.assert_frame_equal(broker.classify(other), broker.classify(njy), atol=1e-5)


def test_a_point_without_a_flux_is_dropped_and_counted():
    table = table_of({"a": curve_of()})
    with pytest.warns(UserWarning, match="left out 1 points"):
        found = broker.classify(table.assign(flux=table.flux.mask(table.index == 3)))
    pd.testing.assert_frame_equal(found, broker.classify(table.drop(index=3)))


def test_each_answer_lands_on_its_own_object_with_any_number_of_workers(tmp_path, classifier):
    curves = {str(i): curve_of(1 + i % 9, seed=i) for i in range(450)}
    table_of(curves).to_csv(tmp_path / "in.csv", index=False)
    fluxbroker("classify", "in.csv", "-o", "out.csv", "--workers", 2, cwd=tmp_path)
    found = pd.read_csv(tmp_path / "out.csv", dtype={"object_id": str})
    expected = [
        (classifier.classify(c).probabilities or {}).get("II", np.nan) for c in curves.values()
    ]
    assert found["object_id"].tolist() == list(curves)
    np.testing.assert_allclose(found["p_II"], expected)


@pytest.mark.parametrize(
    ("model", "bands", "classes"),
    [
        (None, ZTF_AA[:2], "Ia Iax Ia-91bg Ibc II SLSN-I other"),
        ("paper", ZTF_AA[:2], "Ia Iax Ia-91bg Ibc II SLSN-I"),
    ],
)
def test_the_columns_are_the_models_classes(model, bands, classes):
    found = broker.classify(table_of({"a": curve_of(bands=bands)}), model=model)
    assert list(found.filter(regex="^p_")) == [f"p_{name}" for name in classes.split()]


@pytest.mark.parametrize(
    ("band_column", "more", "mwebv", "source"),
    [
        ("band", {}, pytest.approx(0.023, abs=0.005), "GLADE+"),
        ("band", {"mwebv": 0.4, "redshift": 0.1}, 0.4, "user"),
        ("passband", {"mwebv": 0.4}, 0, None),
        ("band", {"mwebv": 0.4, "hostgal_photoz": 0.0, "ddf_bool": 1}, 0, None),
    ],
)
def test_a_position_gives_dust_and_a_host_but_not_for_plasticc(
    monkeypatch, band_column, more, mwebv, source
):
    asked, answer = [], Classifier.answer
    monkeypatch.setattr(
        Classifier,
        "answer",
        lambda self, batch: asked.extend(batch.contexts) or answer(self, batch),
    )
    table = table_of({"a": curve_of()}).drop(columns="band")
    table[band_column] = 2 if band_column == "passband" else "lsstr"
    on_m100 = {"object_id": ["a"], "ra": 185.72887, "decl": 15.82356}
    found = broker.classify(table, pd.DataFrame(on_m100 | more))
    assert (asked[0].mwebv, found["redshift_source"][0]) == (mwebv, source)


def test_metadata_of_other_objects_is_refused():
    with pytest.raises(broker.FluxbrokerError, match="none of the light curves' object ids"):
        broker.classify(
            table_of({"a": curve_of()}), pd.DataFrame({"object_id": ["b"], "redshift": [1]})
        )


def test_serving_never_imports_tensorflow_and_help_imports_nothing_heavy():
    script = """
import sys, broker.cli.main
assert not {"numpy", "pandas", "numba", "sqlalchemy"} & set(sys.modules)
import broker.stream.consume, broker.web.app, broker.local.demo, broker.classifier.offline
broker.classifier.choice.Classifier()
assert not {"tensorflow", "keras", "gpflow", "sklearn"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
