import pandas as pd
import pytest

import broker
from broker.photometry.curve import LightCurve
from broker.studies.sample import check_folder
from broker.tables.plain import frame_of
from tests.support import HOSTILE_NAME, alerts_of, curve_of, fluxbroker, store

IA = ["p_Ia", "p_Iax", "p_Ia-91bg"]


@pytest.fixture(scope="module")
def tables(plasticc):
    """Light curves and their metadata. One is never detected, and one has an awkward name."""
    items = plasticc[::12]
    curves = {item.object_id: item.curve for item in items}
    curves["unseen"] = LightCurve.of([6e4], [6173.23], [0.0], [100.0], [False])
    redshifts = {item.object_id: item.true_redshift for item in items[::2]}
    metadata = pd.DataFrame({"object_id": list(redshifts), "redshift": list(redshifts.values())})
    return frame_of(curves.items()), metadata


def test_the_command_writes_the_objects_their_photometry_and_a_report(tables, tmp_path):
    for table, name in zip(tables, ("curves.csv", "metadata.csv"), strict=True):
        table.to_csv(tmp_path / name, index=False)
    line = "sample curves.csv --metadata metadata.csv --class Ia --purity 0.9 --output out"
    printed = fluxbroker(*line.split(), cwd=tmp_path).stdout
    objects = pd.read_csv(tmp_path / "out/objects.csv", dtype={"object_id": str})
    expected = broker.sample(*tables, purity=0.9)
    assert objects["object_id"].tolist() == expected.objects["object_id"].tolist()
    assert len(objects) > 10 and objects["probability"].mean() >= 0.9
    assert objects["probability"].tolist() == pytest.approx(objects[IA].sum(axis=1).tolist())
    told = tables[1].set_index("object_id")["redshift"].reindex(objects["object_id"])
    assert objects["redshift"].tolist() == pytest.approx(told.tolist(), nan_ok=True)
    assert objects["redshift"].isna().any() and "z_estimate" not in objects

    # The folder alone gives the same probabilities again, under the mix that it states.
    (mix,) = set(objects["prior"])
    prior = {name: float(share) for name, share in (pair.split("=") for pair in mix.split(","))}
    again = broker.classify(tmp_path / "out/photometry.csv", prior=prior)
    for column in ("p_Ia", "p_II", "kind_IIn"):
        assert again[column].tolist() == pytest.approx(objects[column].tolist(), abs=1e-3)

    report = (tmp_path / "out/report.md").read_text()
    assert report in printed and mix in report and objects["model_version"][0] in report
    cuts = [row.split("|")[1:-1] for row in report.split("## ")[1].splitlines()[4:] if row]
    n_objects = tables[0]["object_id"].nunique()
    assert "too few detections" in cuts[0][0]
    assert n_objects - sum(int(cut[1]) for cut in cuts) == int(cuts[-1][2]) == len(objects)


def test_a_mix_that_is_given_is_used_as_it_is(tables):
    prior = {"Ia": 1, "Ibc": 1, "II": 8, "SLSN-I": 1, "other": 1}
    found = broker.sample(*tables, prior=prior)
    answers = broker.classify(*tables, prior=prior).set_index("object_id")
    expected = answers.loc[found.objects["object_id"], IA].sum(axis=1)
    assert found.objects["probability"].tolist() == pytest.approx(expected.tolist())
    assert found.completeness == pytest.approx(expected.sum() / answers[IA].sum().sum())
    assert "the one that you gave" in found.report


@pytest.mark.parametrize("n_points", [0, 24])
def test_a_sample_can_be_empty(n_points, tmp_path):
    curve = curve_of() if n_points else LightCurve.of([6e4], [6173.23], [0.0], [100.0], [False])
    found = broker.sample(frame_of([("a", curve)]), of="kilonova")
    found.write(tmp_path)
    assert "None of 1 objects" in found.report
    assert pd.read_csv(tmp_path / "objects.csv")[["object_id", "redshift"]].empty


def test_stored_objects_are_chosen_as_files_are_but_for_what_the_team_said(
    pipeline, client, tmp_path
):
    for seed, name in enumerate(("1", "2", "3", HOSTILE_NAME)):
        store(pipeline, alerts_of(curve_of(seed=seed), name)[-1:])
    client.mark("2", "junk")
    client.mark("3", type="SN Ia", redshift=0.1)
    options = {"of": "supernova", "purity": 0.01, "prior": {"Ia": 1, "Ibc": 1, "II": 1}}
    options["prior"] |= {"SLSN-I": 1, "other": 1}
    found = broker.sample(client.objects(), client=client, **options)
    rows = found.objects.set_index("object_id")
    assert set(rows.index) == {"1", "3", HOSTILE_NAME} and "junk" in found.report
    assert rows["redshift"].dropna().to_dict() == {"3": 0.1}
    from_files = broker.sample(client.photometry("1"), **options)
    assert rows["p_Ia"]["1"] == pytest.approx(from_files.objects["p_Ia"][0])
    line = "sample --stored --class supernova --purity 0.01 --output"
    fluxbroker(*line.split(), tmp_path, settings=pipeline.settings)
    assert set(broker.read(tmp_path / "photometry.csv")["object_id"]) == set(rows.index)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"purity": 95}, "such as 0.95"),
        ({"purity": float("nan")}, "such as 0.95"),
        ({"of": "II", "distances": True}, "for a sample of Ia"),
        ({"distances": True, "salt_files": "."}, "holds no SALT3 model"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_file_is_read(options, words):
    with pytest.raises(broker.FluxbrokerError, match=words):
        broker.sample("absent.csv", **options)


def test_a_sample_replaces_an_earlier_one_and_nothing_else(tmp_path):
    found = broker.sample(frame_of([("a", curve_of())]), of="supernova", purity=0.01)
    (tmp_path / "objects.csv").write_text("mine")
    with pytest.raises(broker.FluxbrokerError, match="is no sample's"):
        found.write(tmp_path)
    assert (tmp_path / "objects.csv").read_text() == "mine"
    found.write(folder := tmp_path / "new/sample")
    for name in ("hubble.png", "notes.txt"):
        (folder / name).touch()
    found.write(folder)
    assert (folder / "notes.txt").exists() and not (folder / "hubble.png").exists()
    for given in (tmp_path, folder / "photometry.csv", folder / "snana/DES"):
        with pytest.raises(broker.FluxbrokerError, match="is an input"):
            check_folder(folder, given)
