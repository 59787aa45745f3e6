"""Real downloads, against values read here with nothing of the product's."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

import broker
from broker.tables import plain
from broker.tables.grouping import CurveReader

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")
TAI = 37 / 86_400
ZTF = {1: "ztfg", 2: "ztfr", 3: "ztfi"}


def njy(mag):
    return 3630.78e9 * 10 ** (-0.4 * np.asarray(mag, float))


def assert_points(table, mjd, band, flux, err):
    """The table has just these epochs. Of a repeated one, any copy will do."""
    given = pd.DataFrame({"t": np.asarray(mjd, float), "band": np.asarray(band, object)})
    given = given.assign(f=np.asarray(flux, float), e=np.asarray(err, float)).dropna()
    both = table.astype({"band": object}).reset_index().merge(given.reset_index(), on="band")
    same = both[
        np.isclose(both.mjd, both.t, rtol=0, atol=1e-6)
        & np.isclose(both.flux, both.f, rtol=1e-5)
        & np.isclose(both.flux_err, both.e, rtol=1e-5)
    ]
    assert same.index_x.nunique() == len(table) > 0
    epochs = {*zip(given.t.round(6), given.band, strict=True)}
    assert len({*zip(table.mjd.round(6), table.band, strict=True)}) == len(epochs)


def assert_ztf(table, raw):
    raw = raw.reindex(columns=["jd", "fid", "magpsf", "sigmapsf", "isdiffpos", "diffmaglim"])
    seen = raw.sigmapsf.notna()
    flux = njy(raw.magpsf) * np.where(raw.isdiffpos.isin([-1, "f", "0"]), -1, 1)
    err = np.where(seen, abs(flux) * raw.sigmapsf.astype(float) / 1.085736, njy(raw.diffmaglim) / 5)
    assert_points(table, raw.jd - 2_400_000.5 + TAI, raw.fid.map(ZTF), np.where(seen, flux, 0), err)
    assert (table.detected == (table.flux != 0)).all()


@pytest.fixture
def exports(data):
    return data / "exports"


def test_alerce_one_object_is_named_by_its_file_and_has_the_best_real_score(exports):
    raw = pd.read_csv(path := exports / "alerce_ZTF18aayusna_detections.csv")
    table = broker.read(path)
    assert_ztf(table, raw.assign(jd=raw.mjd + 2_400_000.5))
    assert set(table.object_id) == {"ZTF18aayusna"}
    assert table.real_bogus[0] == raw.drb.where(raw.drb > 0, raw.rb).max()


def test_alerce_many_objects_in_two_files_or_a_zip(exports, tmp_path):
    paths = [exports / f"alerce_100_{part}.csv" for part in ("detections", "non_detections")]
    seen, unseen = map(pd.read_csv, paths)
    assert_ztf(broker.read(paths[0]), seen.copy().assign(jd=seen.mjd + 2_400_000.5))
    name, table = unseen.objectId[0], broker.read(paths)
    assert_ztf(table[table.object_id == name].query("~detected"), unseen[unseen.objectId == name])
    assert set(table.object_id) == {*seen.objectId, *unseen.objectId}
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    pd.testing.assert_frame_equal(broker.read(tmp_path / "both.zip"), table)


def test_finks_api_with_its_limits_and_bad_points(exports, tmp_path):
    records = json.loads((exports / "fink_api_ZTF19aaosfcb.json").read_text())
    table = broker.read(exports / "fink_api_ZTF19aaosfcb.json")
    assert_ztf(table, pd.DataFrame(records).rename(columns=lambda name: name[2:]))
    limit = {"i:jd": 2_459_000.5, "i:fid": 2, "i:diffmaglim": 20.0, "d:tag": "upperlim"}
    records = [records[0] | {"d:tag": "badquality"}, *records[1:], limit]
    (tmp_path / "more.json").write_text(json.dumps(records))
    table = broker.read(tmp_path / "more.json")
    assert table.flagged.tolist() == [False, False, False, True]
    assert (table.limiting_mag[0], set(table.object_id)) == (pytest.approx(20), {"ZTF19aaosfcb"})


def test_finks_packets_with_overlapping_histories(exports):
    raw, table = (read(exports / "fink_alerts.parquet") for read in (pd.read_parquet, broker.read))
    name = raw.objectId.value_counts().index[0]
    own = raw[raw.objectId == name]
    points = [
        *own.candidate,
        *(point for points in own.prv_candidates.dropna() for point in points),
    ]
    assert_ztf(table[table.object_id == name], pd.DataFrame(points))
    assert set(table.object_id) == set(raw.objectId)
    pd.testing.assert_frame_equal(broker.read(raw), table)


def test_lasair_for_ztf(exports):
    (raw,) = json.loads((path := exports / "lasair_ZTF23aabplmy.json").read_text())
    assert_ztf(table := broker.read(path), pd.DataFrame(raw["candidates"]))
    facts = table.loc[0, ["object_id", "redshift", "tns_name"]].tolist()
    assert facts == ["ZTF23aabplmy", 0.03, "SN 2023bip"]


def test_lasair_for_rubin(exports):
    raw = json.loads((path := exports / "lasair_170019695992242795.json").read_text())
    seen, forced = (pd.DataFrame(raw[key]) for key in ("diaSourcesList", "diaForcedSourcesList"))
    forced, table = forced[~forced.visit.isin(seen.visit)], broker.read(path)
    for own, given in ((table[table.detected], seen), (table[~table.detected], forced)):
        assert_points(
            own, given.midpointMjdTai, "lsst" + given.band, given.psfFlux, given.psfFluxErr
        )
    assert set(table.object_id) == {"170019695992242795"}


def test_ztf_forced_photometry_has_its_cuts_and_loses_its_baseline(exports):
    path = exports / "ztf_fps_req00100242_lc.txt"
    raw = pd.read_csv(path, comment="#", sep=r"\s+").rename(columns=lambda name: name.strip(","))
    raw, table = raw.sort_values("jd", ignore_index=True), broker.read(path)
    bad = raw.eval("infobitssci >= 2**25 | scisigpix > 25 | sciinpseeing > 4")
    may_be_blank = (raw.procstatus == 56) & (abs(raw.forcediffimflux) < 3 * raw.forcediffimfluxunc)
    assert table.flagged[~may_be_blank].equals(bad[~may_be_blank].rename("flagged"))
    assert table.flagged[bad].all()
    bad = table.flagged
    np.testing.assert_allclose(table.mjd, raw.jd - 2_400_000.5 + TAI, rtol=0, atol=1e-8)
    flux = raw.forcediffimflux * njy(raw.zpdiff)
    quiet = flux[~bad & (raw.jd < raw.jd[flux[~bad].idxmax()] - 100)].groupby(raw["filter"])
    np.testing.assert_allclose(table.flux, flux - raw["filter"].map(quiet.median()), atol=500)
    assert (table.ra[0], table.dec[0]) == (324.545078, 26.4664299)


def test_atlas_is_read_from_its_fluxes(exports):
    raw = pd.read_csv(path := exports / "atlas_job01088.txt", sep=r"\s+")
    table = broker.read(path)
    assert_points(table, raw["###MJD"] + TAI, "atlas" + raw.F, raw.uJy * 1e3, raw.duJy * 1e3)
    assert table.flux[~table.flagged].between(-1e5, 3e5).all()  # its bad points reach 10 mJy
    assert 0 < table.flagged.sum() < 20


def test_skyportals_empty_flux_is_a_limit(exports):
    raw = pd.read_csv(path := exports / "skyportal_ZTF21aaqjmps.csv")
    table = broker.read(path)
    assert_points(table, raw.mjd, raw["filter"], raw.flux.fillna(0) * 1e3, raw.fluxerr * 1e3)


def test_snana_text(exports):
    lines = (path := exports / "snana.dat").read_text().splitlines()
    _, mjd, band, _, flux, err, *_ = np.array([x.split() for x in lines if x[:4] == "OBS:"]).T
    table, unit = broker.read(path), njy(27.5)
    assert_points(
        table, mjd, [f"des{b}" for b in band], unit * flux.astype(float), unit * err.astype(float)
    )
    facts = table.loc[0, ["object_id", "dec", "redshift", "redshift_source"]].tolist()
    assert facts == ["5407", -44.913342, 0.3614, "survey"]


@pytest.mark.parametrize("halves", [["HEAD"], ["PHOT"], ["HEAD", "PHOT"]])
def test_snana_fits(exports, halves):
    table = broker.read([exports / f"snana_{half}.FITS" for half in halves])
    for head in fits.getdata(exports / "snana_HEAD.FITS"):
        raw = fits.getdata(exports / "snana_PHOT.FITS")[head["PTROBS_MIN"] - 1 : head["PTROBS_MAX"]]
        own, bands = (
            table[table.object_id == head["SNID"]],
            [f"megacampsf::{b}" for b in raw["FLT"]],
        )
        assert_points(
            own, raw["MJD"], bands, raw["FLUXCAL"] * njy(27.5), raw["FLUXCALERR"] * njy(27.5)
        )
        assert set(own.redshift) == {head["REDSHIFT_FINAL"]}


def test_sncosmos_table(exports):
    raw = pd.read_csv(path := exports / "sncosmo_example.dat", sep=" ", skiprows=5)
    table = broker.read(path)
    assert_points(table, raw.time, raw.band, raw.flux * njy(25), raw.fluxerr * njy(25))
    assert set(table.redshift) == {0.5}


def test_a_journals_table_is_vega_in_capitals_and_ab_in_small_letters(exports):
    path = exports / "journal_SN2016bkv.txt"
    raw = pd.read_csv(path, sep=r"\s+", skiprows=2, usecols=range(4), names=[*"tmeb"])
    raw = raw[raw.b != "0"]
    offsets = {"U": 0.79, "B": -0.09, "V": 0.02, "R": 0.21, "I": 0.45}
    bands = [
        f"bessell{b.lower()}".replace("u", "ux") if b in offsets else f"lsst{b}" for b in raw.b
    ]
    flux = njy(raw.m + raw.b.map(offsets).fillna(0))
    with pytest.warns(match="6 in '0'"):
        table = broker.read(path)
    assert_points(table, raw.t, bands, flux, flux * raw.e / 1.085736)
    assert table.detected.sum() == (raw.e < 0.362).sum()


def test_converting_a_folder_changes_no_answer(exports, tmp_path):
    written = plain.convert(CurveReader(exports), path := tmp_path / "plain.csv")
    table = pd.read_csv(path, dtype={"object_id": str})
    assert list(table) == [
        "object_id",
        "mjd",
        "band",
        "flux",
        "flux_err",
        "detected",
        "zp",
        "zpsys",
    ]
    assert (set(table.detected), len(table)) == ({0, 1}, written.n_points)
    before = broker.classify(exports).query("n_points > 0").reset_index(drop=True)
    pd.testing.assert_frame_equal(broker.classify(path), before, check_exact=True)
    assert before.redshift.notna().sum() > 4


@pytest.mark.parametrize("case", ["zeropt-column", "vega-magnitudes", "stray-filter"])
def test_a_case_reads_as_its_control(data, case):
    given, control = (
        broker.read(data / "cases" / case / f"{n}.csv.gz") for n in ("input", "control")
    )
    pd.testing.assert_frame_equal(given, control)
    raw = pd.read_csv(data / "cases" / case / "control.csv.gz").query("detected == 1")
    flux = njy(raw.mag) if "mag" in raw else raw.flux * njy(raw.zp)
    assert given.flux.sum() == pytest.approx(flux.sum(), rel=1e-5)


def test_noise_has_no_detections_and_sncosmos_bands_are_known(data):
    noise = broker.read(data / "cases/atlas-noise-only/input.csv.gz")
    assert (len(noise), noise.detected.sum()) == (480, 0)
    assert len(broker.read(data / "cases/band-names/input.csv.gz")) == 1300
