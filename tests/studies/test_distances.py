import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sncosmo
from astropy.cosmology import FlatLambdaCDM

import broker
from broker.classifier.questions import Question
from broker.context.record import Context
from broker.photometry.bands import LSST_AA, band_name, wavelength_of
from broker.photometry.curve import LightCurve
from broker.studies.distances import distances_of, robust_scatter
from broker.studies.salt import Fitter
from broker.studies.salt_files import passband_files, salt_folder
from broker.tables.plain import frame_of
from broker.training.data.real_sky import read_set
from broker.training.data.splits import by_checksum
from tests.support import HOSTILE_NAME

REDSHIFT, PEAK_MJD = 0.2, 60_020.0
MODULUS = FlatLambdaCDM(70, 0.3).distmod(REDSHIFT).value
KNOWN = Context(redshift=REDSHIFT, mwebv=0.0)


@pytest.fixture(scope="module")
def supernova():
    """Makes the light curve of a Ia that lies on the Hubble diagram."""
    source = sncosmo.SALT3Source(modeldir=str(salt_folder()))
    model = sncosmo.Model(source, [sncosmo.F99Dust()], ["mw"], ["obs"])
    passbands = Fitter(salt_folder()).passbands

    def make(x1=0.5, c=0.05, mwebv=0.0, days=(-20, 50), seed=0):
        x0 = 10 ** (-0.4 * (MODULUS - 19.1 - 0.14 * x1 + 3.1 * c - 10.635))
        model.set(z=REDSHIFT, t0=PEAK_MJD, x0=x0, x1=x1, c=c, mwebv=mwebv)
        mjd = PEAK_MJD + np.arange(*days, 1.5)
        bands = np.resize(LSST_AA[1:5], len(mjd))
        flux = model.bandflux([passbands[aa] for aa in bands], mjd, zp=31.4, zpsys="ab")
        flux = np.random.default_rng(seed).normal(flux, 150)
        return LightCurve.of(mjd, bands, flux, np.full(len(mjd), 150), flux > 750)

    return make


def test_each_passband_lies_where_its_band_does():
    passbands = Fitter(salt_folder()).passbands
    assert {"lsstu", "ztfg", "desz", "ps1::i", "megacampsf::z"} <= set(map(band_name, passbands))
    del passbands[wavelength_of("ps1::w")], passbands[wavelength_of("bessellr")]  # wide, and skewed
    assert [band.wave_eff for band in passbands.values()] == pytest.approx(list(passbands), 0.016)


def test_a_distance_is_recovered_through_dust_and_bad_points(supernova):
    dusty = supernova(mwebv=0.2)
    is_bad = np.isin(np.arange(len(dusty)), [12, 13, 14, 15, 16, 17])
    spoilt = replace(dusty, flux_njy=dusty.flux_njy * (1 + 0.3 * is_bad), flagged=is_bad)
    limits = LightCurve.of(
        PEAK_MJD + np.arange(30.7, 50), *np.tile([[6173.23], [0], [500], [0]], 20)
    )
    objects = {
        "plain": Question(supernova(), KNOWN),
        "awkward": Question(spoilt.merged(limits), replace(KNOWN, mwebv=0.2)),
    }
    for _, fit in distances_of(objects).table.iterrows():
        assert fit["mu"] == pytest.approx(MODULUS, abs=0.04)
        assert fit["mu_residual"] == pytest.approx(fit["mu"] - MODULUS)
        assert fit["x1"] == pytest.approx(0.5, abs=0.25)
        assert fit["c"] == pytest.approx(0.05, abs=0.02)
        assert 0.1 < fit["mu_err"] < 0.13


def test_an_object_without_a_distance_has_a_status_that_says_why(supernova):
    curve = supernova()
    objects = {
        "no_redshift": Question(curve),
        "dusty": Question(supernova(mwebv=0.4), replace(KNOWN, mwebv=0.4)),
        "too_few_points": Question(curve[curve.wavelength_aa == LSST_AA[2]], KNOWN),
        "poor_coverage": Question(supernova(days=(-20, 8)), KNOWN),
        "stretch": Question(supernova(x1=3.8), KNOWN),
        "colour": Question(supernova(c=0.45), KNOWN),
    }
    table = distances_of(objects, workers=2).table
    assert table["fit_status"].tolist() == list(objects) and table["mu"].isna().all()
    assert table["c"]["colour"] == pytest.approx(0.45, abs=0.03)


def test_a_redshift_is_moved_to_the_frame_of_the_cmb(supernova):
    """Pantheon+ lists SN 2011fe at 0.00082, and at 0.00122 in that frame."""
    context = Context(ra=210.774, dec=54.274, redshift=0.00082)
    table = distances_of({"a": Question(supernova()[:3], context)}).table
    assert table["z_cmb"]["a"] == pytest.approx(0.00122, abs=2e-5)


def test_your_own_folder_gives_the_passbands(supernova, tmp_path):
    folder = shutil.copytree(salt_folder(), tmp_path / "own")
    passband_files(folder)[wavelength_of("lsstz")].unlink()
    found = distances_of({"a": Question(supernova(), KNOWN)}, folder)
    assert found.table["n_bands"]["a"] == 3 and list(found.points_without_passband) == ["lsstz"]
    (folder / "lsstz.dat").write_text("not numbers\n")
    with pytest.raises(broker.FluxbrokerError, match="cannot read the SALT3 files"):
        distances_of({}, folder)


def test_a_sample_has_its_diagram_and_snanas_files(supernova, tmp_path):
    names = ["exact", "rough", "vague", "none", HOSTILE_NAME]
    curves = {name: supernova(seed=seed) for seed, name in enumerate(names)}
    metadata = pd.DataFrame(
        {
            "object_id": names,
            "redshift": [REDSHIFT, None, None, None, REDSHIFT],
            "photoz": [None, 0.21, 0.21, None, None],
            "photoz_err": [None, 0.02, None, None, None],
            "mwebv": 0.01,
        }
    )
    found = broker.sample(frame_of(curves.items()), metadata, purity=0.5, distances=True)
    found.write(tmp_path)
    rows = found.objects.set_index("object_id")
    assert rows["mu"].isna().to_dict() == {name: name == "none" for name in names}
    assert rows["mu_err"]["rough"] > 2 * rows["mu_err"]["exact"] and pd.isna(
        rows["mu_err"]["vague"]
    )
    assert (
        "2 have only a photometric" in found.report and "biases are not corrected" in found.report
    )
    legend = [text.get_text() for text in found.hubble_diagram().axes[0].get_legend().get_texts()]
    assert {"Spectroscopic redshift (2)", "Photometric redshift (2)"} <= set(legend)
    assert (tmp_path / "hubble.png").read_bytes().startswith(b"\x89PNG")

    fits = pd.read_csv(tmp_path / "snana/SALT3.FITRES", sep=" ", comment="#", index_col="CID")
    renamed = f"row-{rows.index.get_loc(HOSTILE_NAME) + 1}"
    assert fits["IS_PHOTOZ"].to_dict() == {"exact": 0, "rough": 1, renamed: 0}
    fit = fits.loc["exact"]
    m_b = 10.635 - 2.5 * np.log10(fit["x0"])  # on SNANA's scale, a Ia is at −19.37
    assert m_b + 0.14 * fit["x1"] - 3.1 * fit["c"] + 19.37 == pytest.approx(rows["mu"]["exact"])
    assert m_b == pytest.approx(fit["mB"]) and fit["IDSURVEY"] == 12

    survey = tmp_path / "snana/LSST"
    files = [survey / name for name in (survey / "LSST.LIST").read_text().split()]
    points = broker.read(files).set_index("object_id")
    assert points.loc["exact", "flux"].tolist() == pytest.approx(curves["exact"].flux_njy, 1e-5)
    kinds = points.groupby("object_id")["redshift_kind"].first().dropna().str[:5].to_dict()
    assert kinds == {"exact": "spect", renamed: "spect", "rough": "photo", "vague": "photo"}
    header, tables = sncosmo.read_snana_ascii(str(survey / "exact.dat"), default_tablename="OBS")
    assert header["SNID"] == "exact" and set(tables["OBS"]["FLT"]) == set("griz")


@pytest.mark.parametrize(("unit", "is_suspect"), [("nJy", False), ("zp=30.9", True)])
def test_the_report_warns_of_distances_that_are_all_far_off(supernova, unit, is_suspect):
    points = frame_of([("a", supernova())]).drop(columns=["zp", "zpsys"])
    found = broker.sample(
        points.assign(redshift=REDSHIFT), flux_unit=unit, purity=0.01, distances=True
    )
    assert ("far from the expected" in found.report) == is_suspect


@pytest.mark.parametrize("purity", [0.01, 0.999999999])
def test_a_sample_in_which_nothing_has_a_distance_is_written_too(supernova, purity, tmp_path):
    broker.sample(frame_of([("a", supernova())]), purity=purity, distances=True).write(tmp_path)
    objects = pd.read_csv(tmp_path / "objects.csv")
    assert len(objects) == (purity < 0.5) and objects["mu"].isna().all()


@pytest.mark.slow
def test_real_deep_supernovae_lie_on_the_hubble_diagram(data):
    items = by_checksum(read_set(data / "sky", "deep_ia")).validation
    objects = {i.object_id: Question(i.curve, replace(i.context, mwebv=0.02)) for i in items}
    residuals = distances_of(objects).table["mu_residual"].dropna()
    assert len(residuals) > 0.75 * len(items)
    assert robust_scatter(residuals) < 0.18 and abs(residuals.median()) < 0.06
